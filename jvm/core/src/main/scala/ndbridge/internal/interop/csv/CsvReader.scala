package ndbridge.internal.interop.csv

import ndbridge.NdbridgeException
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.interop.Input

/** Reads CSV in two passes, so that a late row cannot change a column's type. */
object CsvReader {
  def read(input: Input, settings: CsvSettings): Node = {
    var count = 0L
    val columns = CsvRows.read(input, settings) { rows =>
      val all = createColumns(rows, settings)
      val leftOut = rows.foreach { row =>
        count += 1
        Input.checkSize("the table", 9.0 * count * all.length)
        Bytes.times(all.length.toLong)(i => all(i.toInt).observe(row(i.toInt), rows.line))
      }
      if (leftOut > 0) warn(s"the last $leftOut row(s) of a CSV file are empty, and are left out")
      val isUnnamed = !settings.header || rows.first.last == null
      val endsInDelimiter = all.length > 1 && isUnnamed && count > 0 && all.last.isEmpty
      if (endsInDelimiter) all.init else all
    }
    def copies(column: Column) = if (vectorName(column.name, settings) == column.name) 1 else 2
    Input.checkSize("the table", columns.map(c => copies(c) * inColumn(c.name)(c.size(count))).sum)
    CsvRows.read(input, settings) { rows =>
      val unescapeFormula = rows.unescapeFormula _
      rows.foreach { row =>
        var i = 0
        try
          while (i < columns.length) {
            columns(i).add(row(i), unescapeFormula)
            i += 1
          }
        catch {
          case error: NdbridgeException =>
            inColumn(columns(i).name)(about(s"line ${rows.line}")(throw error))
        }
      }
    }
    assembleTable(columns.toVector.map(c => c.name -> inColumn(c.name)(c.result())), settings)
  }

  private def createColumns(rows: CsvRows, settings: CsvSettings): Array[Column] = {
    val first = rows.first.toVector.map(cell => if (cell == null) "" else cell)
    Input.checkSize(s"${first.size} columns", 2048.0 * first.size)
    def shown = s"line ${rows.line}, ${listed(first.take(6).map(_.take(60)))},"
    if (settings.header) {
      val isPadded = first.last.isEmpty && first.count(_.nonEmpty) <= first.size / 2
      if (settings.skipRows.isEmpty && (isPadded || first.head.startsWith("# ")))
        invalid(
          s"$shown may be a title or a comment; give CsvOptions.skipRows, with 0 if it is not"
        )
      def isValue(cell: String) = Spellings.isNumber(cell) || Spellings.isLocalNumber(cell)
      if (settings.givenHeader.isEmpty && first.exists(cell => isValue(cell.trim)))
        invalid(s"$shown has a number, so it may be data or names; give CsvOptions.header")
    }
    val names = first.zipWithIndex.map { case (cell, i) =>
      if (settings.header && cell.nonEmpty) rows.columnName(cell) else s"c$i"
    }
    for (name <- names.diff(names.distinct).headOption)
      invalid(s"$shown has the name ${quoted(name)} twice; rename one, or see CsvOptions.header")
    val known = (names.map(vectorName(_, settings)) ++ names).distinct
    for (name <- settings.dtypes.keySet -- known) noColumn(name, known.take(50))
    names.toArray.map { name =>
      val asked = settings.dtypes.get(name).orElse(settings.dtypes.get(vectorName(name, settings)))
      new Column(name, asked, settings)
    }
  }

  /** Names a column's vector: `x` for `x[0]`, and `features` if there is no header. */
  private def vectorName(name: String, settings: CsvSettings): String =
    if (settings.header) name.replaceFirst("""\[\d+\]\z""", "") else "features"

  private def assembleTable(columns: Vector[(String, Node)], settings: CsvSettings): Node = {
    val vectors =
      columns.groupBy(column => vectorName(column._1, settings)).flatMap { case (vector, members) =>
        val numbers = members.zipWithIndex.collect {
          case ((name, dense: Dense), i)
              if dense.dtype.isNumeric && (!settings.header || name == s"$vector[$i]") =>
            dense
        }
        if (numbers.size < members.size) None
        else Some(vector -> inColumn(vector)(stackColumns(numbers)))
      }
    val fields = columns.flatMap { case (name, node) =>
      val vector = vectorName(name, settings)
      if (!vectors.contains(vector)) Some(name -> node)
      else Some(vector -> vectors(vector)).filter(_ => name == s"$vector[0]")
    }
    if (!settings.header && vectors.nonEmpty) vectors("features")
    else Trees.table(Trees.dict(fields))
  }

  private def stackColumns(columns: Vector[Dense]): Dense = {
    val dtype = columns.map(_.dtype).distinct match {
      case Seq(only) => only
      case several =>
        if (several.exists(t => t.isFloat || t == DType.UInt64)) DType.Float64 else DType.Int64
    }
    val (data, rows) = (columns.map(Cast.exactly(_, dtype).data).toArray, columns.head.rows)
    val cells = Bytes.tabulate(rows * data.length, dtype.size) { i =>
      dtype.long(data((i % data.length).toInt), i / data.length)
    }
    Dense(dtype, Vector(rows, data.length.toLong), cells)
  }
}
