"""Answers a question with SmolLM2, which examples/smollm2.rnl describes.

pip install tokenizers huggingface_hub
python examples/python/generate.py "Why is the sky blue?"
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import runnel
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SOURCE = Path(__file__).resolve().parent.parent / "smollm2.rnl"


def continuation(session: runnel.Session, prompt: list[int], count: int) -> Iterator[int]:
    """The model keeps earlier tokens in its variables, so each run is fed only the new ones."""
    tokens, start = np.array(prompt, np.int32), 0
    for _ in range(count):
        chosen = session.run("next", {"tokens": tokens, "start": start})
        yield int(chosen[0])
        tokens, start = chosen, start + len(tokens)


def main() -> None:
    parser = argparse.ArgumentParser(description="Answers a question with SmolLM2.")
    parser.add_argument("question")
    parser.add_argument("--tokens", type=int, default=200, help="the most to generate")
    parser.add_argument("--folder", help=f"the model's files (default: download {MODEL})")
    arguments = parser.parse_args()

    files = ["model.safetensors", "tokenizer.json"]
    folder = Path(arguments.folder or snapshot_download(MODEL, allow_patterns=files)).absolute()
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    chat = f"<|im_start|>user\n{arguments.question}<|im_end|>\n<|im_start|>assistant\n"
    prompt = tokenizer.encode(chat).ids

    define = {"file": folder / "model.safetensors", "context": len(prompt) + arguments.tokens}
    session = runnel.Session(runnel.load(SOURCE, define=define))
    text = DecodeStream(skip_special_tokens=True)  # one character may take several tokens
    for token in continuation(session, prompt, arguments.tokens):
        if token == tokenizer.token_to_id("<|im_end|>"):
            break
        print(text.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
