"""Sentences to embeddings, with MiniLM from the Hugging Face hub.

.venv/bin/pip install huggingface_hub 'tokenizers>=1'
.venv/bin/python examples/embeddings.py
"""

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer

import autotune

repo = "Xenova/all-MiniLM-L6-v2"
file, tokenizer = hf_hub_download(repo, "onnx/model.onnx"), Tokenizer.from_pretrained(repo).compile()
library = autotune.tune(file, name="minilm", budget="1m", dims={"sequence_length": [16, 128]})
model = autotune.load(library).Model()

sentences = ["A cat sleeps.", "The kitten is taking a nap.", "Stocks fell today."]
batch = tokenizer.encode_batch(sentences, padding=Padding())
ids, mask = np.array([[x.ids, x.attention_mask] for x in batch]).swapaxes(0, 1)
(tokens,) = model.run({"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
embeddings = (tokens * mask[..., None]).sum(1)
embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
print((embeddings @ embeddings[0]).round(2))  # how alike each is to the first
