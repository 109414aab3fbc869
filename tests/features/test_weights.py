"""The default model is one revision, whatever the hub's main branch holds."""

from sasp_core.features.weights import locate

PINNED = "ed25f3a31f01632728cabb09d1542f84ab7b0056"


def test_the_pinned_revision_is_fetched_once_although_main_has_moved(tmp_path, monkeypatch, own_cache):
    model, asked = tmp_path / "models--facebook--dinov2-small", []

    def put(name, file, revision):
        asked.append(revision)
        (path := model / "snapshots" / revision / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_text('{"model_type": "dinov2"}')
        return str(path)

    put("", "config.json", "f" * 40), put("", "model.safetensors", "f" * 40), asked.clear()
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text("f" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", put)
    assert locate().folder.name == locate().folder.name == PINNED and asked == [PINNED] * 2
