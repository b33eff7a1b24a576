# A function parses a small file of settings, and is called for each item.
# Cured: it is called once.
# Expected: the parser is an operation, although its reads take next to no time.
# input: once
# rule: repeated-reads
# operation: tomllib.load
import sys
import time

import tomllib


def settings():
    with open("settings.toml", "rb") as file:
        return tomllib.load(file)


if len(sys.argv) > 2:
    with open("settings.toml", "w") as out:
        out.writelines(f"key{at} = [{at}, 2.5]\n" for at in range(1000))
    sys.exit()
start, known = time.time(), settings()
for _ in range(80):
    total = (settings() if sys.argv[1] == "bad" else known)["key3"][0] + sum(range(50_000))
print(f"elapsed {time.time() - start:.3f}")
