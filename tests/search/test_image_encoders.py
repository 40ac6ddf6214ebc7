import io

import numpy as np
import pytest

from hardwon import EmbedderError, Memory
from hardwon.search.image_encoders import HubImageEncoder

pytestmark = pytest.mark.heavy
TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = TINY | {"image_size": 32, "patch_size": 16}


@pytest.fixture(autouse=True)
def vision(require):
    require("transformers", "vision")
    require("PIL", "vision")


def picture(shape, box, size=(320, 120)):
    from PIL import Image, ImageDraw

    image = Image.new("RGB", size, "white")
    getattr(ImageDraw.Draw(image), shape)(box, fill="navy")
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_dinov2_finds_a_shape_that_has_moved_even_at_the_edge_of_a_wide_screenshot(path):
    with Memory(path, image_encoder="local") as memory:
        episode = memory.episode("Look")
        for shape in ("ellipse", "rectangle"):
            episode.record("look", "", images=[picture(shape, (5, 20, 65, 80))])
        episode.record("look", "", images=[picture("rectangle", (0, 0, 0, 0), (8, 8))])

        moved = (picture(shape, (250, 30, 310, 90)) for shape in ("ellipse", "rectangle"))
        assert [episode.recall("", image=image)[0].step for image in moved] == [0, 1]


def test_a_clip_model_plugs_in_and_puts_words_among_the_images(tmp_path, path):
    """Its weights are random, so this shows the path and not what it finds."""
    from transformers import CLIPConfig, CLIPImageProcessor, CLIPModel, CLIPProcessor, CLIPTokenizer

    vocabulary = {word: n for n, word in enumerate(["<|startoftext|>", "a</w>", "b</w>", "<|endoftext|>"])}
    text = TINY | {"vocab_size": 4, "bos_token_id": 0, "eos_token_id": 3, "pad_token_id": 3}
    CLIPModel(CLIPConfig(text_config=text, vision_config=VISION, projection_dim=8)).save_pretrained("clip")
    CLIPProcessor(
        CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
        CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77),
    ).save_pretrained("clip")
    encoder, image = HubImageEncoder(str(tmp_path / "clip")), picture("ellipse", (5, 20, 65, 80))

    words, pictures = encoder.encode_texts(["a", "b " * 200]), encoder.encode_images([image])

    assert (words.shape, pictures.shape) == ((2, 8), (1, 8))
    assert not np.allclose(*words)
    with Memory(path, image_encoder=encoder.name) as memory:
        episode = memory.episode("Look")
        episode.record("look", "", images=[image])
        assert episode.recall("a", image=image)[0].step == 0


def test_a_classifier_gives_the_same_vector_each_time_that_it_is_loaded():
    from transformers import ViTConfig, ViTForImageClassification, ViTImageProcessor

    ViTForImageClassification(ViTConfig(**VISION)).save_pretrained("vit")
    ViTImageProcessor(size=32).save_pretrained("vit")

    one, other = (HubImageEncoder("vit").encode_images([picture("ellipse", (5, 20, 65, 80))]) for _ in "ab")

    assert np.array_equal(one, other)


def test_a_folder_with_no_model_is_named(tmp_path):
    with pytest.raises(EmbedderError, match="cannot load the image encoder"):
        HubImageEncoder(str(tmp_path)).encode_images([picture("ellipse", (5, 20, 65, 80))])
