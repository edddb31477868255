-- With no default button, Return presses nothing. The words arrive as data.
on run argv
	set shown to current date
	set answer to display dialog (item 1 of argv) with title "imessage-hub" buttons {"Refuse", "Open in console", "Send"} giving up after 120
	return (button returned of answer) & "|" & ((gave up of answer) as text) & "|" & (((current date) - shown) as text)
end run
