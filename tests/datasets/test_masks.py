def test_a_grey_to_ignore_is_not_missed_under_a_palette_of_colours(tmp_path):
    greys = np.repeat(np.uint8([0, 102, 255]), 100).reshape(30, 10)
    Image.fromarray(greys).convert("RGB").convert("P").save(file := tmp_path / "m.png")
    with pytest.raises(ValueError, match="255 is one of its greys"):
        read_mask(file, [255])
    assert ((read_mask(file, ["white"]).codes < 0) == (greys == 255)).all()
