package ndbridge.internal.table

import java.util.Locale

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{ColumnType, UntypedColumns}

/** The types of two tables, in which a column with no value yet has taken the other's type.
  * `isRetyped` says whether that changed the type of any row.
  */
final case class Unified(old: ColumnType, added: ColumnType, isRetyped: Boolean) {
  def merged: ColumnType = old.merge(added)

  /** Gives the added rows the columns that an update added. Throws if the two still differ. */
  def withLateColumns: Unified = {
    val whole = NullCounts.withAllColumns(added, old.select(Unified.late(old)))
    old.checkSameColumns(
      whole,
      "correct their names, or give the schema mode \"merge\" if that is meant"
    )
    copy(added = whole)
  }

  /** Gives each table the other's extra columns. Throws if two names differ only in case. */
  def withAllColumns: Unified = {
    val folded = old.names.map(name => name.toLowerCase(Locale.ROOT) -> name).toMap
    for (name <- added.names.diff(old.names); twin <- folded.get(name.toLowerCase(Locale.ROOT)))
      mismatch(
        s"the new column ${quoted(name)} differs from ${quoted(twin)} only in case; rename it"
      )
    copy(NullCounts.withAllColumns(old, added), NullCounts.withAllColumns(added, old))
  }
}

object Unified {

  /** The columns that an update added, which new rows may therefore lack. */
  def late(table: ColumnType): Vector[String] =
    table.names.filter(
      table(_).extras.unknown.exists(key => key._1 == "late" && key._2.booleanValue)
    )

  def apply(old: ColumnType, added: ColumnType): Unified = {
    val second = UntypedColumns.adopted(added, old)
    val first = UntypedColumns.adopted(old, second)
    def changed(a: ColumnType, b: ColumnType) = a.counts.rows > 0 && a != b
    Unified(first, second, changed(old, first) || changed(added, second))
  }
}
