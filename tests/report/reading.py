"""What a page says."""


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def text(page, selector):
    [only] = texts(page, selector)
    return only
