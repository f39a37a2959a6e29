"""Published weights give the features that their own libraries give."""

import http.server
import os
import subprocess
import sys
import threading

import pytest
import torch
from safetensors.torch import save_file

from aac.errors import InputError
from aac.models.network import build_encoder

AUDIOSET = "MIT/ast-finetuned-audioset-10-10-0.4593"


def ast_file():
    """One layer of the AudioSet AST, under the names that its file on the hub has."""
    layer = {
        **{f"attention.attention.{part}": (768, 768) for part in ("query", "key", "value")},
        "attention.output.dense": (768, 768),
        "intermediate.dense": (3072, 768),
        "output.dense": (768, 3072),
        "layernorm_before": (768,),
        "layernorm_after": (768,),
    }
    modules = {f"encoder.layer.0.{name}": shape for name, shape in layer.items()}
    modules |= {"embeddings.patch_embeddings.projection": (768, 1, 16, 16), "layernorm": (768,)}
    shapes = {f"{name}.weight": shape for name, shape in modules.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in modules.items()}
    shapes |= {f"embeddings.{name}_token": (1, 1, 768) for name in ("cls", "distillation")}
    shapes["embeddings.position_embeddings"] = (1, 1214, 768)
    shapes = {f"audio_spectrogram_transformer.{name}": shape for name, shape in shapes.items()}
    shapes |= {"classifier.dense.weight": (527, 768), "classifier.dense.bias": (527,)}
    shapes |= {"classifier.layernorm.weight": (768,), "classifier.layernorm.bias": (768,)}
    torch.manual_seed(0)
    return {name: torch.randn(shape) * (0.05 if shape[1:] else 1) for name, shape in shapes.items()}


def close(ours, theirs):
    assert ours.shape == theirs.shape
    assert (ours - theirs).abs().max() < 1e-4 * theirs.abs().max()


@pytest.mark.slow
@torch.no_grad()
def test_the_audioset_ast_matches_transformers_on_a_stand_in(choose, tmp_path, monkeypatch):
    from transformers import ASTConfig, ASTFeatureExtractor, ASTForAudioClassification

    monkeypatch.setenv("AAC_CACHE", str(tmp_path))
    folder = tmp_path / "weights" / AUDIOSET
    ASTConfig(num_hidden_layers=1, num_labels=527).save_pretrained(folder)
    save_file(ast_file(), folder / "model.safetensors")
    theirs, report = ASTForAudioClassification.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())

    clip = torch.randn(2020, 64) * 4 - 4  # Ends within the last of the 101 columns.
    folded = torch.cat([clip, torch.zeros(28, 64)]).reshape(1, 1024, 128)
    tokens = theirs.base_model(ASTFeatureExtractor().normalize(folded)).last_hidden_state[0, 2:]
    (ours,) = build_encoder(choose("ast", "audioset", depth=1)).eval()([clip])
    close(ours.view(101, 12, 768), tokens.view(12, 101, 768).transpose(0, 1))


@pytest.mark.slow
@torch.no_grad()
def test_the_imagenet_ast_matches_transformers_vit(choose):
    from transformers import ViTModel

    vit = ViTModel.from_pretrained("google/vit-base-patch16-224", add_pooling_layer=False)
    encoder = build_encoder(choose("ast", "imagenet")).eval()
    torch.manual_seed(0)
    picture = torch.rand(1, 3, 224, 224)
    (ours,) = encoder([vit.embeddings(picture)[0]], start=1)
    close(ours, vit(picture).last_hidden_state[0, 2:])

    clip = torch.randn(2020, 64) * 4 - 4
    folded = torch.cat([clip, torch.zeros(28, 64)]).reshape(1024, 128).T
    grey = ((folded + 4.2677393) / (2 * 4.5689974)).expand(1, 3, -1, -1)
    projection = vit.embeddings.patch_embeddings.projection
    patches = torch.conv2d(grey, projection.weight, projection.bias, stride=10)
    grid = vit.embeddings.position_embeddings[:, 1:].mT.view(1, 768, 14, 14)[:, :, 1:13]
    patches += torch.nn.functional.interpolate(grid, (12, 101), mode="bilinear")
    (tokens,) = encoder([clip], stop=1)
    close(tokens[2:].view(101, 12, 768), patches[0].permute(2, 1, 0))
    close(tokens[0], vit.embeddings(picture)[0, 0])


@pytest.mark.slow
@torch.no_grad()
def test_whisper_matches_transformers(choose):
    from transformers import WhisperModel

    theirs = WhisperModel.from_pretrained("openai/whisper-small").encoder
    encoder = build_encoder(choose("whisper", "speech")).eval()
    clip = torch.rand(3000, 80, generator=torch.Generator().manual_seed(0)) - 0.5
    close(encoder([clip])[0], theirs(clip.T[None]).last_hidden_state[0])

    bare = build_encoder(choose("whisper", depth=1)).blocks[0].layers[0]
    torch.testing.assert_close(
        bare.positions[:1500], theirs.embed_positions.weight, atol=1e-3, rtol=0
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("vgg16", "vgg16.tv_in1k"),
        ("efficientnet", "efficientnet_b0.ra_in1k"),
        ("timm/efficientnet_b0.ra_in1k", "efficientnet_b0.ra_in1k"),
        ("timm/resnet18", "resnet18.a1_in1k"),
    ],
)
@torch.no_grad()
def test_imagenet_networks_match_timm_frozen_and_in_training(choose, name, model):
    import timm

    theirs = timm.create_model(model, pretrained=True, in_chans=1).eval()
    trunk = theirs.features[:-1] if name == "vgg16" else theirs.forward_features
    picture = torch.randn(1, 1, 64, 259, generator=torch.Generator().manual_seed(0))
    encoder = build_encoder(choose(name, "imagenet", dropout=0.0))
    for training in (False, True):
        (ours,) = encoder.train(training)([picture[0, 0].T * 20 - 30])
        close(ours, trunk(picture)[0].mean(1).T)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["efficientnet", "timm/efficientnet_b0"])
def test_a_deeper_networks_file_is_refused(choose, tmp_path, name):
    import timm

    torch.save(timm.create_model("efficientnet_b1").state_dict(), tmp_path / "b1.pth")
    with pytest.raises(InputError, match=r"(?s)b1\.pth does not fit.*blocks\.0\.1"):
        build_encoder(choose(name, str(tmp_path / "b1.pth")))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["test_resnet", "dla46_c"])  # timm loads the second leniently.
def test_a_timm_file_that_lacks_a_tensor_is_refused(choose, tmp_path, model):
    import timm

    state = timm.create_model(model).state_dict()
    torch.save(state, tmp_path / "model.pth")
    settings = choose(f"timm/{model}", str(tmp_path / "model.pth"))
    build_encoder(settings)
    lost = next(name for name in state if name.endswith("bn2.bias"))
    torch.save({name: state[name] for name in state if name != lost}, tmp_path / "model.pth")
    with pytest.raises(InputError, match=lost):
        build_encoder(settings)


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        (
            "encoder.layer.0.output.dense.bias",
            None,
            "no tensor 'encoder.layer.0.output.dense.bias'",
        ),
        ("layernorm.bias", torch.ones(5), r"is \(5,\), not \(768,\)"),
        ("encoder.layer.0.scale", torch.ones(5), "'encoder.layer.0.scale' has no place"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(choose, tmp_path, name, tensor, message):
    state = ast_file() | {f"audio_spectrogram_transformer.{name}": tensor}
    path = tmp_path / "ast.safetensors"
    save_file({key: value for key, value in state.items() if value is not None}, path)
    with pytest.raises(InputError, match=message):
        build_encoder(choose("ast", str(path), depth=1))


@pytest.mark.parametrize("name", ["cut.safetensors", "cut.pth"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_cut_off_file_is_refused(choose, tmp_path, name, kept):
    path = tmp_path / name
    (torch.save if path.suffix == ".pth" else save_file)({"a": torch.ones(9999)}, path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match="cut off"):
        build_encoder(choose("vgg16", str(path), depth=1))


def test_a_bare_build_needs_no_file(choose):
    assert build_encoder(choose("vgg16", "gone.pth", depth=1), weights=False).channels == 64


@pytest.mark.slow
def test_a_refused_download_says_what_to_fetch_and_where_to_put_it(tmp_path):
    requests = []

    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, self.headers["User-Agent"]))
            self.send_error(403)

        do_GET = do_POST = do_HEAD

    code = (
        "from aac import settings; from aac.models.network import build_encoder\n"
        "build_encoder(settings.Settings({'encoder.name': 'ast', 'encoder.depth': 1}))"
    )
    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = f"http://127.0.0.1:{server.server_port}"
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path), "AAC_CACHE": str(tmp_path)}
        env |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        run = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
        server.shutdown()
    message = run.stderr.splitlines()[-1]
    assert "InputError" in message and f"{hub}/{AUDIOSET}/resolve/" in message
    assert str(tmp_path / "weights" / AUDIOSET / "model.safetensors") in message
    assert requests and all(AUDIOSET in path and "torch" not in agent for path, agent in requests)
