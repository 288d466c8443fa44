"""From an SPSS file to a paper's table in Word, and a figure of adjusted risks."""

from pathlib import Path

import oddsfit

BIRTHS = Path(__file__).parent / "data" / "birthwt.sav"

fit = oddsfit.fit("low ~ age + s(lwt) + race + smoke + ht", BIRTHS, per={"age": 5})
table = oddsfit.table(fit, BIRTHS)
table.save("table2.docx")
fit.margins(BIRTHS, at="lwt=90:190:20", by="smoke").plot.save("figure1.svg")
print(table)
