"""An answer is stored on the one item that everything in it agrees on."""


def test_a_label_that_is_declared_is_no_slip_of_the_keyboard(case):
    options = "--pool pool.jsonl --task single-label --labels billing,biling,delivery,bug"
    project = case("e-typo", options, "answers.csv")
    assert project.export()["t-10"] == "biling"
    assert project.causes() == []
