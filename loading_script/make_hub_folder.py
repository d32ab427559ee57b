"""`uselecdeb export` as a script: `python loading_script/make_hub_folder.py DIR [--push REPO]`.

`datasets` no longer runs loading scripts, so the builder runs here and leaves plain Parquet files and a card.
"""

import sys

from multimodal_uselecdeb.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "export")
    main()
