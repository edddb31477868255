"""Written by scripts/reference.py from the operations. Run `make reference` after adding one."""

from imessage_hub.client.method import Method, Transport
from imessage_hub.operations import activity as _activity
from imessage_hub.operations import attachments as _attachments
from imessage_hub.operations import browsing as _browsing
from imessage_hub.operations import export as _export
from imessage_hub.operations import finding as _finding
from imessage_hub.operations import health as _health
from imessage_hub.operations import lookup as _lookup
from imessage_hub.operations import owner as _owner
from imessage_hub.operations import reading as _reading
from imessage_hub.operations import report as _report
from imessage_hub.operations import schedules as _schedules
from imessage_hub.operations import statistics as _statistics
from imessage_hub.operations import trial as _trial
from imessage_hub.operations import webhooks as _webhooks
from imessage_hub.operations import writing as _writing


class Methods(Transport):
    chats = Method(_lookup.chats)
    chat = Method(_lookup.chat)
    search_group = Method(_lookup.search_group)
    members = Method(_lookup.members)
    contacts = Method(_lookup.contacts)
    calls = Method(_lookup.calls)
    counts = Method(_lookup.counts)
    recent = Method(_reading.recent)
    read = Method(_reading.read)
    messages = Method(_reading.messages)
    search = Method(_reading.search)
    scheduled = Method(_reading.scheduled)
    context = Method(_reading.context)
    message = Method(_reading.message)
    find = Method(_finding.find)
    catch_up = Method(_activity.catch_up)
    wait = Method(_activity.wait)
    next_events = Method(_activity.next_events)
    changes = Method(_activity.changes)
    stats = Method(_statistics.stats)
    attachment = Method(_attachments.attachment)
    described = Method(_attachments.described)
    saved_part = Method(_attachments.saved_part)
    media = Method(_attachments.media)
    media_preview = Method(_attachments.media_preview)
    media_text = Method(_attachments.media_text)
    send = Method(_writing.send)
    status = Method(_writing.status)
    react = Method(_writing.react)
    edit = Method(_writing.edit)
    unsend = Method(_writing.unsend)
    mark_read = Method(_writing.mark_read)
    typing = Method(_writing.typing)
    upload = Method(_writing.upload)
    schedules = Method(_schedules.schedules)
    cancel_schedule = Method(_schedules.cancel_schedule)
    allowlist = Method(_owner.allowlist)
    allow = Method(_owner.allow)
    disallow = Method(_owner.disallow)
    pin = Method(_owner.pin)
    token_create = Method(_owner.token_create)
    client_create = Method(_owner.client_create)
    client_redirect = Method(_owner.client_redirect)
    token_list = Method(_owner.token_list)
    revoke = Method(_owner.revoke)
    waiting = Method(_owner.waiting)
    approve = Method(_owner.approve)
    refuse = Method(_owner.refuse)
    ticket = Method(_owner.ticket)
    receive = Method(_owner.receive)
    readiness = Method(_health.readiness)
    prompt = Method(_health.prompt)
    doctor = Method(_health.doctor)
    trial = Method(_trial.trial)
    export = Method(_export.export)
    webhook_add = Method(_webhooks.webhook_add)
    webhook_list = Method(_webhooks.webhook_list)
    webhook_remove = Method(_webhooks.webhook_remove)
    webhook_test = Method(_webhooks.webhook_test)
    report = Method(_report.report)
    stretch = Method(_browsing.stretch)
    doings = Method(_browsing.doings)
