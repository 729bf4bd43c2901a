package ndbridge.internal.table

import java.nio.ByteBuffer
import java.nio.charset.StandardCharsets.UTF_8
import java.time.LocalDate
import java.util.stream.LongStream

import scala.collection.mutable
import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._

/** Groups rows by the values of their partition columns. */
object Partitions {
  private val Max = 10000

  def checkColumns(schema: ColumnType, names: Seq[String]): Unit = for (name <- names) {
    val advice = "overwrite with other partition columns; an empty list ends the partitioning"
    def absent = mismatch(
      s"there is no column ${quoted(name)} to partition by; the columns are " +
        s"${listed(schema.names)}. Add it, or $advice"
    )
    schema.find(name).getOrElse(absent).logical match {
      case TextOf(TextKind.Utf8) =>
      case DenseOf(dtype, Seq()) if dtype.name.matches("bool|u?int.*|datetime64.D.") =>
      case _ =>
        val problem = s"a partition needs text, integers, booleans or dates, found ${schema(name)}"
        inColumn(name)(mismatch(s"$problem; derive such a column from it, or $advice"))
    }
  }

  /** Types each partition column with no value yet as text, until a value shows otherwise. */
  def withTypedKeys(table: Struct, names: Seq[String]): Struct = table.mapFields { (name, node) =>
    val isUnfit = names.contains(name) && ColumnType.of(node).toString == "float64"
    if (isUnfit) UntypedColumns.declared(node, "text") else node
  }

  /** A key as Java's values. */
  def shown(
      key: Value.Key,
      schema: ColumnType,
      names: Seq[String]
  ): java.util.Map[String, AnyRef] = {
    val values = new java.util.LinkedHashMap[String, AnyRef]
    for ((name, value) <- names.zip(key)) {
      val plain: Option[AnyRef] = value.map {
        case Words(text) => text
        case Whole(number) =>
          val whole: AnyRef = if (number.isValidLong) Long.box(number.toLong) else number.bigInteger
          typeName(schema(name)) match {
            case "bool" => Boolean.box(number != 0)
            case "datetime64[D]" =>
              Try[AnyRef](LocalDate.ofEpochDay(number.toLong)).getOrElse(whole)
            case _ => whole
          }
      }
      values.put(name, plain.orNull)
    }
    java.util.Collections.unmodifiableMap(values)
  }

  def typeName(column: ColumnType): String = column.logical match {
    case DenseOf(dtype, _) => dtype.name
    case _ => "text"
  }

  def checkCount(count: Int): Unit = if (count > Max)
    invalid(
      "one write can have 10,000 partitions, and this has more; partition by a coarser column, " +
        "such as the day, and use filters on the fine one"
    )

  /** Splits the table by partition, and keeps the rows' order. It copies one at a time. */
  def grouped(table: Struct, names: Seq[String]): Iterator[(Value.Key, Struct)] = {
    val (root, columns) = (new Group(Vector.empty), names.map(table(_)).toArray)
    val groups = mutable.ArrayBuffer.empty[Group]
    Bytes.times(if (names.isEmpty) 1 else table.rows) { row =>
      var group = root
      while (group.key.size < columns.length) group = group.within(columns(group.key.size), row)
      if (!group.hasRows) checkCount((groups += group).size)
      group.add(row)
    }
    groups.iterator.map(g => g.key -> (if (groups.size == 1) table else table.take(g.selection)))
  }

  /** The rows that share the values of the first partition columns. */
  private final class Group(val key: Value.Key) {
    private val rows = LongStream.builder
    private val byNumber = mutable.LongMap.empty[Group]
    private val byText = mutable.Map.empty[ByteBuffer, Group]
    private lazy val ofNull = new Group(key :+ None)
    var hasRows = false

    def add(row: Long): Unit = {
      hasRows = true
      rows.accept(row)
    }

    def selection: Selection = Selection.of(rows.build.toArray)

    def within(column: Node, row: Long): Group = column match {
      case Nullable(inner, valid) => if (valid.byte(row) == 0) ofNull else within(inner, row)
      case Dense(dtype, _, data) if dtype.isTime && data.long(row) == Long.MinValue => ofNull
      case Dense(dtype, _, data) =>
        def group = new Group(key :+ Some(Whole(BigInt(dtype.big(data, row)))))
        byNumber.getOrElseUpdate(dtype.long(data, row), group)
      case text: Text =>
        val bytes = ByteBuffer.wrap(text.row(row))
        def decoded = Try(UTF_8.newDecoder.decode(bytes.duplicate).toString)
          .getOrElse(invalid("a partition's text must be valid UTF-8"))
        byText.getOrElseUpdate(bytes, new Group(key :+ Some(Words(decoded))))
      case _ => unsupported(s"a ${column.kind} cannot be a partition's value")
    }
  }
}
