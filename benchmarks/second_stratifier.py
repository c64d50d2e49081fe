"""What a free check adds as a stratum, on evouna: python -m benchmarks.second_stratifier [TRIALS]."""

import sys

from testbed.simulations.public_data import require_data
from testbed.simulations.second_stratifier import scores
from testbed.simulations.worlds import HEADER, summary

if __name__ == "__main__":
    require_data()
    print(HEADER)
    for name, with_check in (("Strata by verdict", False), ("By verdict and reference match", True)):
        print(summary(name, scores(with_check, int(sys.argv[1]) if len(sys.argv) > 1 else 1000)))
