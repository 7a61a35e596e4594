from loaderlab.lessons.python_memory import explore_appends


def test_the_list_widget_follows_its_slider():
    explorer = explore_appends()
    explorer.controls["appends"].value = 17
    assert "A list of 17, with room for 24" in explorer.canvas.value
