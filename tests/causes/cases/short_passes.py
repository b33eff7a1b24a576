# A loop computes for a millisecond, and then saves a table as text for about as long.
# Cured: it saves in binary.
# Expected: the account and the line are right, although the loop is faster than the looks at it.
# env: OPENBLAS_NUM_THREADS=1
# rule: text-formatting
# line: save\(f"
import sys
import time

import numpy as np

save = np.savetxt if sys.argv[1] == "bad" else np.save
table, io, start = np.random.default_rng(1).random((200, 5)), 0.0, time.time()
for number in range(1000):
    total = sum(range(200_000))
    before = time.time()
    save(f"table_{number}", table)
    io += time.time() - before
if sys.argv[1] == "bad":
    print(f"in I/O {io:.3f}")
print(f"elapsed {time.time() - start:.3f}")
