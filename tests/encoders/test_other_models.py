"""Models that are published without an ONNX export. These download 90 and 470 MB."""

from pathlib import Path

import pytest

from aldaemon.config.sections import Features
from aldaemon.encoders.encoder import Encoder
from aldaemon.encoders.lookup import EncoderFiles, locate
from tests.support.learning import on_texts, texts

pytestmark = pytest.mark.slow


def test_numpy_agrees_with_onnxruntime_on_the_same_weights():
    from huggingface_hub import hf_hub_download

    default, original = locate(Features(), Path()), "sentence-transformers/all-MiniLM-L6-v2"
    items = texts("My card was charged twice.", "word " * 300, "")
    by_numpy, by_onnx = (
        Encoder(
            EncoderFiles(default.folder, (hf_hub_download(*file), *default.names[1:])), Features()
        )(items)
        for file in ((original, "model.safetensors"), (Features().encoder, "onnx/model.onnx"))
    )
    assert by_numpy == pytest.approx(by_onnx, abs=1e-4)


def test_the_multilingual_model_pairs_translations():
    features = Features(encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    encoder = on_texts(Encoder(locate(features, Path()), features))
    english = encoder(["The printer is broken.", "Please send the invoice.", "It is raining."])
    for translations in (
        ["Der Drucker ist kaputt.", "Bitte senden Sie die Rechnung.", "Es regnet."],
        ["打印机坏了。", "请寄发票。", "下雨了。"],
        ["เครื่องพิมพ์เสีย", "กรุณาส่งใบแจ้งหนี้", "ฝนกำลังตก"],
        ["الطابعة معطلة.", "يرجى إرسال الفاتورة.", "إنها تمطر."],
    ):
        assert (encoder(translations) @ english.T).argmax(axis=1).tolist() == [0, 1, 2]
