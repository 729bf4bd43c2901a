package ndbridge.internal.interop.csv

import java.util.regex.Pattern

/** Patterns for the numbers, formulas and missing values in cells. */
object Spellings {
  val Missing: Set[String] = Set("", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "\\N")

  private val Number =
    Pattern.compile("""[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?|(?i:nan|inf|infinity))""")
  private val LocalNumber = // with either decimal mark, grouped thousands, or a typeset minus
    Pattern.compile(
      """[-+\x{2212}]?\d*+(?:[.,'\h]\d{3}){0,9}(?:[.,]\d++)?(?<=\d)(?:[eE][-+]?\d++)?"""
    )
  private val Formula = Pattern.compile("'*+[-=+@\t\r]")
  private val InSingleQuotes = Pattern.compile("'[-=+@][^']*+'")

  def isInSingleQuotes(cell: String): Boolean =
    cell.startsWith("'") && InSingleQuotes.matcher(cell).matches
  def isNumber(cell: String): Boolean = Number.matcher(cell).matches
  def isLocalNumber(cell: String): Boolean = LocalNumber.matcher(cell).matches
  def isBoolean(cell: String): Boolean =
    cell.equalsIgnoreCase("true") || cell.equalsIgnoreCase("false")

  /** Puts an apostrophe before text that a spreadsheet would run. */
  def escapeFormula(text: String): String =
    if (Formula.matcher(text).lookingAt) "'" + text else text
  def unescapeFormula(text: String): String =
    if (text.startsWith("'") && Formula.matcher(text).lookingAt) text.substring(1) else text
}
