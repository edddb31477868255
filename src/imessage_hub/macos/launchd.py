"""The LaunchAgent that keeps the server running while the owner is logged in."""

import os
import plistlib
import time

from imessage_hub.core.errors import Unavailable, Unsupported
from imessage_hub.core.files import open_private, replace_file
from imessage_hub.core.settings import Settings
from imessage_hub.macos.system import Finished, Mac, own_program, run

LABEL = "local.imessage-hub"


class Agent:
    def __init__(self, settings: Settings, mac: Mac) -> None:
        self.plist = settings.home / f"Library/LaunchAgents/{LABEL}.plist"
        self.log = settings.state_dir / "logs/service.log"
        self._settings = settings
        self._mac = mac
        self._domain = f"gui/{os.getuid()}"

    def _launchctl(self, *arguments: str) -> Finished:
        if self._mac.launchctl is None:
            raise Unsupported("The service is a macOS LaunchAgent. On this system, run `imessage serve` yourself.")
        return run(self._mac.launchctl, *arguments, timeout=30)

    def is_loaded(self) -> bool:
        return self._mac.launchctl is not None and self._launchctl("print", f"{self._domain}/{LABEL}").code == 0

    def install(self) -> None:
        """Also restarts it, as after an upgrade or a change of settings."""
        self._unload()
        settings = self._settings
        os.close(open_private(self.log))
        folder = {"IMESSAGE_DEMO_DIR": settings.home} if settings.demo else {"IMESSAGE_MCP_DIR": settings.state_dir}
        job = {
            "Label": LABEL,
            # The environment's own python is a path that upgrades of this program leave as it is.
            "ProgramArguments": [*own_program("imessage_hub"), "serve", *["--demo"] * settings.demo],
            "EnvironmentVariables": {name: str(path) for name, path in folder.items()},
            "WorkingDirectory": str(settings.state_dir),
            "RunAtLoad": True,
            "KeepAlive": True,
            "ProcessType": "Interactive",  # or launchd throttles its disk and CPU
            "StandardOutPath": str(self.log),
            "StandardErrorPath": str(self.log),
        }
        replace_file(self.plist, plistlib.dumps(job))
        for _ in range(10):  # for a moment after bootout, launchd refuses the same label
            finished = self._launchctl("bootstrap", self._domain, str(self.plist))
            if finished.code == 0:
                return
            time.sleep(0.5 * self._mac.patience)
        said = finished.errors.decode(errors="replace").strip()
        raise Unavailable(f"launchd refused the service ({said}). It needs you logged in at the Mac's screen.")

    def uninstall(self) -> None:
        self._unload()
        self.plist.unlink(missing_ok=True)

    def _unload(self) -> None:
        self._launchctl("bootout", f"{self._domain}/{LABEL}")
