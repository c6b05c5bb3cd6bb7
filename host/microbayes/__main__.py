import sys

from microbayes.cli import main

sys.exit(main())
