"""Region merging as the interpreter's own fuzzsweep has it, for `merging.py released`.

It reads pairs of an image and K from standard input, and answers with labels and CPU seconds.
"""

import pickle
import sys
import time

from fuzzsweep.algorithms import FuzzyRegionMerging

while sys.stdin.buffer.peek():
    image, k = pickle.load(sys.stdin.buffer)
    start = time.process_time()
    labels = FuzzyRegionMerging(k, random_state=0).fit(image=image).labels_
    pickle.dump((labels, time.process_time() - start), sys.stdout.buffer)
    sys.stdout.flush()
