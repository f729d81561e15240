"""The objects and colors of Hill et al., Tables 5 to 8."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(" ".join(name.split()) for name in text.split(","))


RGB = {
    "aquamarine": (110, 255, 200),
    "black": (55, 55, 55),
    "blue": (30, 70, 255),
    "cyan": (0, 225, 235),
    "gray": (145, 145, 145),
    "green": (20, 185, 40),
    "magenta": (245, 20, 235),
    "orange": (255, 135, 10),
    "pink": (255, 165, 195),
    "purple": (120, 30, 175),
    "red": (230, 20, 20),
    "white": (225, 225, 225),
    "yellow": (250, 240, 20),
}
COLORS = _names("aquamarine, blue, green, magenta, orange, purple, pink, red, white, yellow")

LIFT_TRAINED = _names(
    """basketball, book, bottle, candle, comb, cube block, cuboid block, cushion, fork, football, glass,
    grinder, hairdryer, headphones, knife, mug, napkin, pen, pencil, picture frame, pillar block, plate,
    potted plant, roof block, rubber duck, scissors, soap, soap dispenser, sponge, spoon, table lamp"""
)
LIFT_HELD_OUT = _names(
    "boat, bus, car, carriage, helicopter, keyboard, plane, robot, rocket, train, racket, vase"
)

PUT_TRAINED = _names(
    """soap, picture frame, comb, mug, headphones, candle, cushion, potted plant, glass, tape dispenser,
    basketball, mirror, book, bottle, grinder, rubber duck, soap dispenser, pencil"""
)
PUT_HELD_OUT = _names(
    "toy robot, teddy, hairdryer, plate, sponge, table lamp, toilet roll, vase, napkin, keyboard"
)

# The paper does not name the ten objects of its small putting task.
FEW_TRAINED = _names("picture frame, mug, basketball")
FEW_HELD_OUT = _names("teddy, hairdryer, plate, table lamp, toilet roll, vase, keyboard")

NEGATED = {
    6: _names("basketball, book, bottle, candle, comb, cuboid block"),
    40: _names(
        """basketball, book, bottle, candle, comb, cuboid block, fork, football, glass, hairdryer,
        headphones, knife, mug, napkin, pen, pencil, picture frame, pillar block, plate, potted plant,
        roof block, scissors, soap, soap dispenser, sponge, spoon, table lamp, tape dispenser, toothbrush,
        toothpaste, boat, bus, car, carriage, helicopter, keyboard, plane, robot, rocket, train, vase"""
    ),
    100: _names(
        """chest of drawers, table, chair, sofa, television receiver, lamp, desk, box, vase, bed, floor lamp,
        cabinet, book, pencil, laptop, monitor, ashcan, coffee table, bench, picture, painting, armoire, rug,
        shelf, plant, switch, sconce, stool, bottle, loudspeaker, electric refrigerator, stand, toilet,
        buffet, dining table, hanging, holder, rack, poster, wall clock, cellular telephone, person, cup,
        desktop computer, mirror, stapler, toilet tissue, table lamp, entertainment center, flag, printer,
        armchair, cupboard, bag, bookshelf, pen, soda can, sword, curtain, fireplace, memory device, battery,
        bookcase, pizza, game, hammer, chaise longue, food, dishwasher, mattress, pencil sharpener, candle,
        glass, ipod, microwave, room, screen, lamppost, model, oven, bible, camera, cd player, file, globe,
        target, videodisk, wardrobe, calculator, chandelier, chessboard, mug, pillow, basket, booth, bowl,
        clock, coat hanger, cereal box, wine bottle"""
    ),
}
NEVER_NEGATED = _names("tennisball, toilet roll, teddy, rubber duck, cube block, cushion, grinder, racket")

COMMON_SHAPES = _names("tv, ball, balloon, cake, can, cassette, chair, guitar")
RARE_SHAPES = _names("hat, ice lolly")
COMMON_COLORS = _names("black, magenta, blue, cyan, yellow, gray, pink, orange")
RARE_COLORS = _names("red, green")
