"""What each client did lately."""

from starlette.requests import Request
from starlette.responses import Response

from imessage_hub.console.section import Handler
from imessage_hub.console.session import Form
from imessage_hub.console.viewing import Viewing
from imessage_hub.core.grant import OWNER
from imessage_hub.operations import browsing


class Activity(Viewing):
    def handlers(self) -> dict[str, Handler]:
        return {"GET /console/activity": self._activity}

    def _activity(self, request: Request, _: Form) -> Response:
        return self._page(
            request,
            "activity.html",
            doings=self._read(browsing.doings),
            owner=OWNER.client,
            settings_file=self._hub.settings.state_dir / ".env",
        )
