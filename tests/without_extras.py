"""Try calls as if an extra were not installed: python without_extras.py MODULE,... CALL...

A call is a command line or a Python statement. The last line of the output has what each one raised, as JSON.
"""

import json
import shlex
import sys
from importlib.machinery import PathFinder

HIDDEN = set(sys.argv[1].split(","))


class Finder(PathFinder):
    """None in `sys.modules` would not do: libraries look there to see whether torch is in use."""

    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in HIDDEN else super().find_spec(name, path, target)


def outcome(call):
    import multimodal_uselecdeb as mu
    from multimodal_uselecdeb.cli.main import app

    try:
        if call.startswith("uselecdeb "):
            app(shlex.split(call)[1:], standalone_mode=False)
        else:
            exec(call, {"mu": mu})
    except mu.UselecdebError as error:
        return str(error)
    except Exception as error:
        return f"Traceback: {error!r}"
    return None


sys.meta_path[sys.meta_path.index(PathFinder)] = Finder
print("\n" + json.dumps({call: outcome(call) for call in sys.argv[2:]}))
