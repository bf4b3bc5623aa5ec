import sys

from facemil.cli import main

sys.exit(main())
