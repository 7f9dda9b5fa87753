"""Regenerates the corpus: python main.py OUTDIR [--only GLOB]. Needs jax 0.9.0."""

import sys

import corpus
import models
import ops_elementwise
import ops_structured
import ops_text

if __name__ == "__main__":
    ops = ops_elementwise.suite | ops_structured.suite | ops_text.suite
    sys.exit(corpus.main({"ops": ops, "models": models.suite}))
