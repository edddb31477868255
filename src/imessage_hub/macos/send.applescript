-- Arguments: route, target, account, stand-in participant, text, then any files.
-- Prints "<ok or error> <1 once a send began> <error number>".
on run argv
	set didBegin to "0"
	try
		set theRoute to item 1 of argv
		set theTarget to item 2 of argv
		set theAccountId to item 3 of argv
		set theStandIn to item 4 of argv
		set theText to item 5 of argv
		set theFiles to {}
		repeat with n from 6 to (count of argv)
			set end of theFiles to (POSIX file (item n of argv) as alias)
		end repeat
		tell application "Messages"
			-- An unanswered permission prompt must end here, where nothing has been sent.
			with timeout of 20 seconds
				set theAddress to theTarget
				if theRoute is "chat" then
					set theAddress to ""
					try
						set theDestination to (get chat id theTarget)
					on error number theNumber
						-- A chat in chat.db can be missing from the live list.
						if theNumber is not -1728 or theStandIn is "" then error number theNumber
						set theAddress to theStandIn
					end try
				end if
				if theAddress is not "" then
					-- An account's id in chat.db need not be one that Messages offers now.
					if theAccountId is "" then
						set theAccount to (get first account whose service type is iMessage)
					else if theAccountId is "sms" then
						set theAccount to (get first account whose service type is SMS)
					else
						set theAccount to (get account id theAccountId)
					end if
					set theDestination to (get participant theAddress of theAccount)
				end if
			end timeout
			set didBegin to "1"
			if (count of theText) > 0 then send theText to theDestination
			repeat with n from 1 to (count of theFiles)
				set theFile to item n of theFiles
				send theFile to theDestination
			end repeat
		end tell
	on error number theNumber
		return "error " & didBegin & " " & (theNumber as text)
	end try
	return "ok 1 0"
end run
