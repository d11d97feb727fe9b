// The look of both notes. build.py supplies the facts.
#let facts = json(bytes(sys.inputs.facts))

#let note(title, to, body) = {
  set document(title: title, author: "The topklib contributors", keywords: facts.checksum, date: none)
  set page(paper: "a4", margin: (x: 2.3cm, y: 2.1cm), numbering: "1")
  set text(font: "New Computer Modern", size: 10.5pt, lang: "en", region: "gb")
  set par(justify: true)
  show heading: set text(size: 12pt)
  show heading: set block(above: 1.4em, below: 0.8em)
  show raw.where(block: true): it => block(
    fill: luma(246), inset: 8pt, width: 100%, breakable: false, text(size: 8.3pt, it),
  )
  par(justify: false, text(size: 15pt, weight: "bold", title))
  block[To #to \ From the contributors to topklib, a teaching library]
  body
}

// A claim's text, with the Greek letters in it set as symbols.
#let words(text) = eval(text.replace(regex("[αρ]"), m => "$" + m.text + "$"), mode: "markup")

#let rules(head, rows, gap: 4.5pt) = block(breakable: false, width: 100%, align(center, {
  set par(justify: false)
  set text(size: 10pt)
  table(
    columns: head.len(), align: left + horizon, stroke: none, inset: (x: 6pt, y: gap),
    table.hline(), ..head, table.hline(stroke: 0.4pt), ..rows.flatten(), table.hline(),
  )
}))
