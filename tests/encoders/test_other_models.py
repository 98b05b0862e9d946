"""The multilingual default, which downloads 480 MB."""

import pytest

from aldaemon.encoders.language import encoders_for
from tests.support.encoders import encoders_of
from tests.support.learning import on_texts

pytestmark = pytest.mark.slow


def test_the_multilingual_model_pairs_translations():
    encoder = on_texts(encoders_of(encoder=encoders_for("single-label", {"de": 1})))
    english = encoder(["The printer is broken.", "Please send the invoice.", "It is raining."])
    for translations in (
        ["Der Drucker ist kaputt.", "Bitte senden Sie die Rechnung.", "Es regnet."],
        ["打印机坏了。", "请寄发票。", "下雨了。"],
        ["เครื่องพิมพ์เสีย", "กรุณาส่งใบแจ้งหนี้", "ฝนกำลังตก"],
        ["الطابعة معطلة.", "يرجى إرسال الفاتورة.", "إنها تمطر."],
    ):
        assert (encoder(translations) @ english.T).argmax(axis=1).tolist() == [0, 1, 2]
