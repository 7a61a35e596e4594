"""Predictions for lesson 16, Real images."""

from loaderlab.course.predicting import Option, Quiz

odd_files_that_raise = Quiz(
    "`ImageFolder` reads these six files. How many raise an error, and how many give a wrong "
    "picture with no error?",
    Option(
        "Five raise, because only an RGB file can be read",
        '`ImageFolder` calls `convert("RGB")`, which accepts every one of these modes.',
    ),
    Option(
        "One raises, and the other five are right",
        "All five get three channels. That makes the shape right, and not always the picture.",
    ),
    Option(
        "One raises, and three are wrong",
        "Only the truncated file raises. Look for the three in the next picture.",
        right=True,
    ),
)

flips_in_a_batch = Quiz(
    "`RandomHorizontalFlip(p=0.5)` gets a batch of 16 images in one call. How many does it flip?",
    Option("About 8", "That needs one random number for each image. A call draws only one."),
    Option("All 16, or none", "A call draws one random number, for all that it gets.", right=True),
    Option(
        "It raises an error, because it expects one image",
        "The transforms accept any number of dimensions before the channels.",
    ),
)

what_a_flip_moves = Quiz(
    "`RandomHorizontalFlip(p=1)` gets `(image, mask, boxes)` as three plain tensors. What does it "
    "flip?",
    Option("All three", "It cannot know that a tensor of shape `(3, 4)` holds boxes."),
    Option(
        "The image and the mask",
        "The mask has the image's height and width, but the transform does not look at shapes.",
    ),
    Option(
        "Only the image",
        "It takes the first plain tensor as the image, and returns the others as they are.",
        right=True,
    ),
)

classes_after_resizing = Quiz(
    "Around an eye, the mask holds only 0 (background) and 2 (eye). We resize it as if it were a "
    "photo. What does that part hold now?",
    Option("Still only 0 and 2", "Only if each new pixel is a copy of one old pixel."),
    Option("0, 1 and 2", "The average of 0 and 2 is 1, and class 1 is the nose.", right=True),
    Option(
        "Fractions such as 0.7, so the loss raises an error",
        "That would be lucky. The result is rounded to the mask's own type, whole numbers.",
    ),
)
