package ndbridge.internal.read

import ndbridge.{Layout, NdbridgeException}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Encoded, Source, Stored, TensorFile}
import ndbridge.internal.table.{Condition, Filter, Manifest, Provenance, SparkFields}

/** How stored columns are shown. A fill is kept as its file's bytes, so that views can be compared. */
final case class ReadView(
    fills: Map[String, Vector[Byte]] = Map.empty,
    conversion: Conversion = Conversion(),
    stacks: Map[String, Stack] = Map.empty
) {
  @transient private lazy val values = fills.map(fill => fill._1 -> ReadView.decoded(fill._2))
  @transient private lazy val owners = stacks.flatMap(stack => stack._2.members.map(_ -> stack._1))

  def filling(column: String, value: Node): ReadView =
    copy(fills + (column -> ReadView.encoded(value)))

  /** The view with these stacks, which take over the options that are about them. */
  def stacking(asked: Map[String, Vector[String]], schema: ColumnType): ReadView = {
    val members = asked.values.flatten.toVector
    for (name <- members.diff(members.distinct))
      invalid(s"column ${quoted(name)} is stacked twice; name it once")
    for (name <- asked.keySet -- members if schema.find(name).nonEmpty)
      mismatch(s"the stack ${quoted(name)} would hide a column; give it another name")
    val made = asked.map { case (name, own) =>
      name -> about(s"the stack ${quoted(name)}")(Stack.of(name, own, schema, this))
    }
    val densified = members.filter(conversion.layouts.get(_).contains(Layout.DENSE))
    val rest = conversion.copy(conversion.dtypes -- asked.keys, conversion.layouts -- densified)
    for (name <- members if !asked.contains(name) && !rest.only(_ == name).isEmpty)
      invalid(s"column ${quoted(name)} is in a stack, so name that stack in the option")
    ReadView(fills -- asked.keys -- members, rest, made)
  }

  /** The columns that are shown, with each stack in the place of the first of its members. */
  def shown(stored: ColumnType): ColumnType = stored.copy(StructOf(shown(stored.names).map { name =>
    name -> stacks.get(name).fold(stored(name))(_.typeIn(stored))
  }))

  /** As `shown`, with Spark's fields. */
  def described(stored: ColumnType): ColumnType = shown(stored).mapFields { (name, column) =>
    stacks
      .get(name)
      .fold(column)(own => SparkFields.attach(column, Some(own.sparkField(name, stored))))
  }

  /** The stored columns that these shown ones are made of. */
  def stored(names: Seq[String]): Seq[String] = names.flatMap { name =>
    for (owner <- owners.get(name) if !stacks.contains(name))
      throw new NoColumnException(
        s"column ${quoted(name)} is shown only in the stack ${quoted(owner)}"
      )
    stacks.get(name).fold(Seq(name))(_.members)
  }

  def isStacked(column: String): Boolean = owners.contains(column)
  def isEmpty: Boolean = fills.isEmpty && conversion.isEmpty && stacks.isEmpty
  def keepsShapes: Boolean = conversion.layouts.isEmpty && conversion.shapes.isEmpty
  def changes(column: String): Boolean =
    fills.contains(column) || isStacked(column) || !conversion.only(_ == column).isEmpty

  /** Refuses options that do not fit the schema, before any row is read. */
  def check(stored: ColumnType): Unit = {
    val schema = shown(stored)
    conversion(schema.emptyTable)
    for (name <- values.keys; column = schema(name)) {
      val isTried = column.logical match { // on a null, so that the first real one finds no fault
        case _: DenseOf | _: TextOf => true
        case _ => column.hasNulls || column.width.exists(_ <= (1 << 16))
      }
      if (isTried) inColumn(name)(filled(name, UntypedColumns.allNull(column, 1)))
    }
  }

  /** The stamps of a version's rows as this view shows them. */
  def stamps(manifest: Manifest, settings: ReadSettings): Seq[String] =
    Seq("latest" -> settings.isUnpinned, "viewed" -> !isEmpty).collect { case (kind, true) =>
      Provenance.stampOf(manifest, kind)
    }

  /** The condition as it holds for the values that are shown in place of nulls. */
  def seeing(condition: Condition, schema: ColumnType): Condition = {
    import condition.column
    val stack = owners.get(column).map(stacks).filter(_.fills.contains(column))
    if (
      stack.isEmpty && !fills.contains(column) || !schema(column).hasNulls || condition.sign
        .startsWith("is")
    )
      condition
    else {
      val nothing = UntypedColumns.allNull(schema(column), 1)
      val row =
        Struct(Vector(column -> stack.fold(filled(column, nothing))(_.member(column, nothing))), 1)
      condition.copy(orNull =
        Filter.stored(condition, ColumnType.of(row)).rows(row(column)).test(0)
      )
    }
  }

  def apply(table: Struct): Struct = if (isEmpty) table
  else {
    val columns = shown(table.names).map { name =>
      name -> inColumn(name)(stacks.get(name).fold(filled(name, table(name)))(matrix(_, table)))
    }
    conversion.only(columns.map(_._1).toSet)(Struct(columns, table.rows))
  }

  private def shown(names: Vector[String]) = names.map(n => owners.getOrElse(n, n)).distinct

  private def matrix(stack: Stack, table: Struct): Node = {
    val absent = stack.members.diff(table.names)
    if (absent.isEmpty) stack.matrix(table)
    else mismatch(s"the stack needs the columns ${listed(absent)} too")
  }

  /** Fills a column in its stored type, or if the value does not fit that, in the shown one. */
  private def filled(name: String, node: Node): Node = values.get(name).fold(node) { value =>
    try Fill(node, Some(value))
    catch {
      case _: NdbridgeException if conversion.dtypes.contains(name) =>
        Fill(Cast.named(node, conversion.dtypes(name)), Some(value))
    }
  }

  /** A view that gives the same numbers as this one, but makes no vector dense. */
  def keepingLayout(column: ColumnType): ReadView = {
    val shapes = conversion.shapes.filter(_ => !column.logical.isInstanceOf[VectorOf])
    copy(conversion = Conversion(conversion.dtypes, Map.empty, shapes))
  }
}

object ReadView {
  def encoded(fill: Node): Vector[Byte] = new Encoded(fill).bytes.toArray.toVector
  def decoded(fill: Vector[Byte]): Node =
    Stored(new TensorFile(Source(Bytes.wrap(fill.toArray)), true)).whole
}
