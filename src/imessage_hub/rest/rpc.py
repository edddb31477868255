"""The Python client's way in over HTTP. Its encoding belongs to one version, so it is no part of the REST API."""

from functools import partial

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from imessage_hub import __version__
from imessage_hub.core.errors import HubError, MalformedJson, NotFound, Unsupported
from imessage_hub.core.lanes import run_in
from imessage_hub.operations import catalog
from imessage_hub.operations.caller import Caller
from imessage_hub.operations.invoker import Invoker
from imessage_hub.operations.relay import MEDIA_TYPE, VERSION_HEADER, Answer, Failure
from imessage_hub.rest.responses import status_of


async def serve(invoker: Invoker, request: Request) -> Response:
    try:
        if request.headers.get(VERSION_HEADER) != __version__:
            raise Unsupported(f"This server is imessage-hub {__version__}. Install the same version here.")
        operation = catalog.by_name().get(request.path_params["name"])
        if operation is None or operation.offer.needs == "owner":
            raise NotFound("The server does not offer this over the network. Run it on the Mac, with connect().")
        try:
            arguments = msgspec.msgpack.decode(await request.body(), type=dict[str, object])
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise MalformedJson("The body must be a MessagePack map of arguments.") from None
        caller = Caller()
        work = partial(invoker.invoke, operation, request.scope["grant"], arguments, caller=caller)
        answer, status = await run_in(operation.offer.lane, lambda: Answer.of(work())), 200
        if operation.offer.lane != "read" and await request.is_disconnected():
            caller.leave()
    except HubError as error:
        answer, status = Answer(failure=Failure.of(error)), status_of(error)
    return Response(msgspec.msgpack.encode(answer), status, media_type=MEDIA_TYPE)
