"""References from the literature, by name."""

# Table 1 of Hemery et al. 2009, with each object under the name of its Caltech-256 folder.
_HEMERY = {
    "Household": """
        002.american-flag 008.bathtub 013.birdbath 036.chandelier-101 043.coin 053.desk-globe
        058.doorknob 070.fire-extinguisher 096.hammock 109.hot-tub
    """,
    "Sports": """
        004.baseball-bat 005.baseball-glove 006.basketball-hoop 011.billiards 017.bowling-ball
        018.bowling-pin 019.boxing-glove 061.dumb-bell 076.football-helmet 088.golf-ball
    """,
    "Electronics": """
        016.boom-box 021.breadmaker 027.calculator 033.cd 045.computer-keyboard
        046.computer-monitor 047.computer-mouse 074.flashlight 101.head-phones 131.lightbulb
    """,
    "Food": """
        010.beer-mug 026.cake 035.cereal-box 039.chopsticks 041.coffee-mug 059.drinking-straw
        066.ewer-101 078.fried-egg 095.hamburger 115.ice-cream-cone
    """,
    "Animal": """
        007.bat 009.bear 028.camel 038.chimp 048.conch 049.cormorant 052.crab-101 056.dog
        060.duck 064.elephant-101
    """,
}

NAMED_REFERENCES = {
    "hemery": {name: (category,) for category, names in _HEMERY.items() for name in names.split()}
}
