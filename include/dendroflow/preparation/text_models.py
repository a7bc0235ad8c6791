"""Finds a sentence encoder on the Hugging Face hub or in a folder, and runs it on ONNX Runtime."""

import hashlib
import json
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from threading import Lock

import numpy as np

from dendroflow.errors import InputError
from dendroflow.extras import naming_extras
from dendroflow.preparation.plan import TextModel
from dendroflow.preparation.settings import is_folder

_GRAPHS = "onnx/model.onnx", "model.onnx", "onnx/model_quantized.onnx", "model_quantized.onnx"
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_MOST_TOKENS = 256
"""Unless the tokenizer has a limit of its own."""
_LETTERS_A_TOKEN = 20
_BATCH_TOKENS = 1024
_LOADING = Lock()


def find_model(name: str) -> TextModel:
    """The model as it is now. Only the files that are needed are downloaded."""
    graph = next((each for each in _GRAPHS if _file(name, None, each)), None)
    path = graph and _file(name, None, graph)
    if not (graph and path):
        raise _lacking(name, f"{_GRAPHS[0]} or {_GRAPHS[1]}")
    # The hub's cache keeps a file in a folder that is named after its commit.
    revision = None if is_folder(name) else path.parents[graph.count("/")].name
    pooling = _file(name, revision, _POOLING)
    is_first = pooling and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
    return TextModel(
        name=name,
        revision=revision,
        graph=graph,
        sha256=_digest(path, _needed(name, revision, _TOKENIZER)),
        pooling="cls" if is_first else "mean",
    )


def encode(model: TextModel, texts: list[str]) -> np.ndarray:
    """A vector of length 1 for each text, which depends on that text alone."""
    with _LOADING:
        encoder = _encoder(model)
    return encoder.encode(texts)


class _Encoder:
    def __init__(self, graph: Path, tokenizer: Path, pooling: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        settings = Tokenizer.from_file(str(tokenizer))
        self._tokens = settings.truncation.max_length if settings.truncation else _MOST_TOKENS
        settings.padding, settings.truncation = None, Truncation(self._tokens)
        self._tokenizer, self._pooling = settings.compile(), pooling
        # A quantised graph takes its scales from the whole batch, so each text runs alone.
        self._batch_tokens = 0 if b"DynamicQuantize" in graph.read_bytes() else _BATCH_TOKENS

    def encode(self, texts: list[str]) -> np.ndarray:
        """Texts of one length share a batch, so that none is padded."""
        letters = _LETTERS_A_TOKEN * self._tokens
        tokens = [each.ids for each in self._tokenizer.encode_batch([it[:letters] for it in texts])]
        by_length = defaultdict(list)
        for place, ids in enumerate(tokens):
            by_length[len(ids)].append(place)
        vectors: dict[int, np.ndarray] = {}
        for length, places in by_length.items():
            size = max(self._batch_tokens // max(length, 1), 1)
            for batch in (places[at : at + size] for at in range(0, len(places), size)):
                found = self._pooled(np.array([tokens[at] for at in batch], np.int64))
                vectors.update(zip(batch, found, strict=True))
        stacked = np.array([vectors[at] for at in range(len(texts))], float)
        return np.asarray(stacked / np.linalg.norm(stacked, axis=1, keepdims=True))

    def _pooled(self, ids: np.ndarray) -> np.ndarray:
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        inputs = {each.name: given[each.name] for each in self._session.get_inputs()}
        is_pooled = any(each.name == "sentence_embedding" for each in self._session.get_outputs())
        states = self._session.run(["sentence_embedding"] if is_pooled else None, inputs)[0]
        if states.ndim == 2:
            return np.asarray(states)
        return np.asarray(states[:, 0] if self._pooling == "cls" else states.mean(axis=1))


@lru_cache(2)
@naming_extras()
def _encoder(model: TextModel) -> _Encoder:
    files = [_needed(model.name, model.revision, each) for each in (model.graph, _TOKENIZER)]
    if _digest(*files) != model.sha256:
        raise InputError(
            f"The files of the text model {model.name} are not those that the clusters were "
            "fitted with. Put those back. Another model needs a folder of its own"
        )
    try:
        encoder = _Encoder(files[0], files[1], model.pooling)
        encoder.encode(["a test"])
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        raise InputError(f"text_model: {model.name} is no sentence encoder: {error}") from None
    return encoder


def _digest(*files: Path) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _needed(name: str, revision: str | None, file: str) -> Path:
    if not (path := _file(name, revision, file)):
        raise _lacking(name, file)
    return path


@naming_extras()
def _file(name: str, revision: str | None, file: str) -> Path | None:
    if is_folder(name):
        return path if (path := Path(name, file).expanduser()).is_file() else None
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except (errors.EntryNotFoundError, errors.HfHubHTTPError, errors.HFValidationError):
        return None


def _lacking(name: str, file: str) -> InputError:
    if is_folder(name):
        return InputError(f"text_model: the folder {name} has no {file}")
    return InputError(
        f"text_model: could not get {file} of {name} from the Hugging Face hub. Check the name "
        "and the network, or give the absolute path of a folder that holds the model"
    )
