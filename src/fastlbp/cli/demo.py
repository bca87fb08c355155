"""The main job in a few seconds, with nothing to download."""

import time
from argparse import Namespace

import fastlbp as fl
from fastlbp.cli.printing import say
from fastlbp.descriptors.text import DEFAULT
from fastlbp.samples import TEXTURES, textures


def demo(options: Namespace) -> None:
    """Train on upright generated textures, classify turned ones, and print the accuracy and the speed."""
    upright, known = textures(10, seed=1)
    turned, truth = textures(30, turned=True, seed=2)
    about = fl.info()
    say(f"fastlbp {about['version']}, {about['cpu']} kernels, threads: {options.threads or about['threads']}")
    say(f"{len(TEXTURES)} generated textures (filtered noise), {upright.shape[1]} pixels square.")
    say(f"Training on {len(upright)} upright samples; classifying {len(turned)} at random angles.")
    say()
    say(f"{'descriptor':<14}{'accuracy':>9}{'images/s':>11}{'Mpx/s':>8}  method")
    for descriptor in ("lbp:8,1,riu2", "mbp-pyramid", "lbpv-gm", DEFAULT):
        model = fl.TextureClassifier(descriptor, threads=options.threads).fit(upright, known)
        started = time.perf_counter()
        accuracy = model.score(turned, truth)
        seconds = time.perf_counter() - started
        speeds = f"{len(turned) / seconds:>11,.0f}{turned.size / seconds / 1e6:>8,.0f}"
        say(f"{descriptor:<14}{accuracy:>9.1%}{speeds}  {model.method_}")
    say()
    say(f"Speeds include matching. {DEFAULT} is the default. Next, try: fastlbp evaluate YOUR_FOLDER")
