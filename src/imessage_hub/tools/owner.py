"""What only the owner's own commands ask of a running server. No MCP or REST client can reach these."""

from typing import get_args

from imessage_hub.apple import queries
from imessage_hub.history import naming
from imessage_hub.macos import permissions
from imessage_hub.outbox import recipients
from imessage_hub.outbox.approvals import Admit
from imessage_hub.outbox.receipt import receipt
from imessage_hub.tools import health
from imessage_hub.tools.tool import Call, Param, Reply, tool

_REQUEST = Param("request_id", "string", required=True)


@tool("pin", "The GUIDs and addresses that these chats stand for.", Param("chats", "array", required=True))
def pin(call: Call) -> Reply:
    with call.hub.archive.reading(call.grant) as view:
        return Reply.json(naming.pin(view, call.args["chats"]))


@tool("addresses", "Those that a send to this name would reach.", Param("name", "string", required=True))
def addresses(call: Call) -> Reply:
    with call.hub.archive.reading(call.grant) as view:
        return Reply.json([person.key for person in recipients.resolve(view, call.args["name"].strip()).recipients])


@tool("accounts", "The iMessage accounts, each with its address.")
def accounts(call: Call) -> Reply:
    with call.hub.archive.reading(call.grant) as view:
        return Reply.json(
            {account: queries.account_login(view.reader, account) for account in view.directory.imessage_accounts()}
        )


@tool("doctor", "The checks, with this process's permissions.", lane="files")
def doctor(call: Call) -> Reply:
    return Reply.json(health.run_checks(call.hub))


@tool(
    "prompt",
    "Has macOS ask for a permission.",
    Param("permission", "string", choices=("automation", "accessibility")),
    lane="files",
)
def prompt(call: Call) -> Reply:
    return Reply.json(permissions.check(call.hub.mac, call.args["permission"], prompt=True))


@tool("waiting", "The writes that wait for approval, each with its unlisted recipients.")
def waiting(call: Call) -> Reply:
    proposals = call.hub.outbox.approvals.waiting()
    return Reply.json([(proposal, call.hub.allowlist.unlisted(proposal.recipients)) for proposal in proposals])


@tool("approve", "Lets one go.", _REQUEST, Param("admit", "string", choices=get_args(Admit)), lane="write")
def approve(call: Call) -> Reply:
    request = call.hub.outbox.approvals.approve(call.args["request_id"], call.args["admit"])
    call.audit["target"] = request.id
    return Reply.json(receipt(request, None))


@tool("refuse", "Drops one.", _REQUEST, lane="write")
def refuse(call: Call) -> Reply:
    request = call.hub.outbox.approvals.refuse(call.args["request_id"])
    call.audit["target"] = request.id
    return Reply.json(receipt(request, None))


@tool("ticket", "A single-use login for the console.")
def ticket(call: Call) -> Reply:
    return Reply.json(call.hub.credentials.issue_ticket())
