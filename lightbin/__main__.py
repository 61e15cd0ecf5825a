import sys

from lightbin.cli.main import main

sys.exit(main())
