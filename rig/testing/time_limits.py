"""pytest-timeout's limit for a test, set anew for each step of the bench."""

import pytest
import pytest_timeout

# For the test's own code, where the configuration gives no limit.
_OWN_TIME = 120.0


class TimeLimits:
    """A test's own `timeout` marker holds from `begin_test` on, so it never counts flashing."""

    def __init__(self, item: pytest.Item, is_debugging: bool = False) -> None:
        self._item, self._hook = item, item.config.hook
        self._is_adjustable = item.config.pluginmanager.hasplugin("timeout")
        if is_debugging:
            self.close()
            self._is_adjustable = False

    def allow(self, seconds: float) -> None:
        if self._is_adjustable:
            usual = pytest_timeout.get_env_settings(self._item.config).timeout
            # 0 is how someone at a debugger turns the limit off.
            self._set(0 if usual == 0 else seconds + (usual or _OWN_TIME))

    def begin_test(self) -> None:
        marker = self._item.get_closest_marker("timeout")
        own = marker and (marker.args[0] if marker.args else marker.kwargs.get("timeout"))
        if own is None:
            self.allow(0)
        elif self._is_adjustable:
            self._set(float(own))
            self._is_adjustable = False

    def close(self) -> None:
        if self._item.config.pluginmanager.hasplugin("timeout"):
            self._set(0)

    def _set(self, seconds: float) -> None:
        self._hook.pytest_timeout_cancel_timer(item=self._item)
        if seconds:
            settings = pytest_timeout.get_env_settings(self._item.config)._replace(timeout=seconds)
            self._hook.pytest_timeout_set_timer(item=self._item, settings=settings)
