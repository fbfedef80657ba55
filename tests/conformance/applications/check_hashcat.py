"""hashcat passes its self-test, and finds the short words whose hashes Python made."""

import hashlib
import os
import re
import sys
from base64 import b64encode
from functools import partial
from pathlib import Path

from checks import ON_CPU, Check, main, run

WORDS = ["bead", "cafe", "deaf", "face"]
LETTERS = "abcdef"
UNREACHABLE = "none"  # has other letters, so no attack may find it
SALT = b"pepper"
EXHAUSTED = 1  # hashcat's status when some hash was not found


def digest(name):
    return lambda word: hashlib.new(name, word).hexdigest()


def pbkdf2(word):
    key = hashlib.pbkdf2_hmac("sha256", word, SALT, 1000)
    return f"sha256:1000:{b64encode(SALT).decode()}:{b64encode(key).decode()}"


def by_mask():
    return ["--attack-mode", 3, "-1", LETTERS, "hashes", "?1?1?1?1"]


def by_rules():
    """The list has each word backwards, and one of the rules turns it round."""
    Path("words").write_text("".join(f"{word[::-1]}\n" for word in WORDS))
    Path("rules").write_text("u\nr\n$1\n")
    return ["--attack-mode", 0, "--rules-file", "rules", "hashes", "words"]


def hashcat(mode, *words, **options):
    """No --force: with it, hashcat goes on with drivers that it does not trust."""
    os.environ["XDG_DATA_HOME"] = os.getcwd()
    said = run("hashcat", "--hash-type", mode, "--opencl-device-types", 1 if ON_CPU else 2,
               "--backend-ignore-cuda", "--backend-ignore-hip", "--hwmon-disable",
               "--potfile-disable", "--restore-disable", "--logfile-disable",
               "--session", f"check{os.getpid()}", *words, **options)
    if re.search("self-test failed", said, re.I):
        sys.exit("hashcat's self-test failed")
    return said


def check(mode, make_hash, attack, kernels, *options):
    words = [*WORDS, UNREACHABLE]
    hashes = [make_hash(word.encode()) for word in words]
    Path("hashes").write_text("\n".join(hashes) + "\n")

    def find_words():
        Path("found").write_text("")
        hashcat(mode, *options, "--outfile", "found", *attack(), statuses=[EXHAUSTED])
        found = dict(line.rsplit(":", 1) for line in Path("found").read_text().splitlines())
        return list(" ".join(found.get(line, "-") for line in hashes).encode())

    def seconds_for_a_million():
        """By hashcat's own measure, since so few words take no time."""
        said = hashcat(mode, *options, "--speed-only", "--machine-readable", "--attack-mode", 3,
                       "hashes", "?a" * 8)
        return 1e6 / float(re.findall(r"^\d+:.*:(\d+)$|^\d+:(\d+)$", said, re.M)[-1][-1])

    return Check(kernels, find_words, lambda: list(" ".join([*WORDS, "-"]).encode()),
                 warm_seconds=seconds_for_a_million if attack is by_mask else None)


main({
    "md5": partial(check, 0, digest("md5"), by_mask, "m00000_m04", "--optimized-kernel-enable"),
    "sha1-rules": partial(check, 100, digest("sha1"), by_rules, "m00100_mxx"),
    "sha256": partial(check, 1400, digest("sha256"), by_mask, "m01400_mxx"),
    "sha512": partial(check, 1700, digest("sha512"), by_mask, "m01700_m04",
                      "--optimized-kernel-enable"),
    "pbkdf2": partial(check, 10900, pbkdf2, by_mask, "m10900_init m10900_loop m10900_comp"),
})
