"""The module that componentize-py builds. It implements the WIT exports for `plugin.py`."""

import importlib

from haulout_sdk import _exports

_exports.adopt(importlib.import_module("plugin"))

Lifecycle = _exports.Lifecycle

# Bindings are generated for one world, so only its kind's exports can be imported.
match _exports.kind():
    case "preflight":
        from haulout_sdk._exports.preflight import Preflight  # noqa: F401
    case "annotation":
        from haulout_sdk._exports.annotation import Annotation  # noqa: F401
    case "quarantine":
        from haulout_sdk._exports.quarantine import Quarantine  # noqa: F401
