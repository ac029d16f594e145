import sys

from pcct_ray.cli.main import main

sys.exit(main())
