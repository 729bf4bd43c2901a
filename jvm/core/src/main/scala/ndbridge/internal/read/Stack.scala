package ndbridge.internal.read

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.Layout
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.Json
import ndbridge.internal.table.SparkFields

/** Columns of numbers that are shown side by side, as one matrix. `fills` are by member. */
final case class Stack(members: Vector[String], dtype: DType, fills: Map[String, Vector[Byte]]) {
  @transient private lazy val values = fills.map(fill => fill._1 -> ReadView.decoded(fill._2))
  @transient private lazy val fillers = values.collect { case (name, one @ Dense(_, Seq(), _)) =>
    name -> Cast.elements(one, dtype).data.integer(0, dtype.size)
  }

  /** Casts and fills one member. */
  def member(name: String, node: Node): Node = about(s"its member ${quoted(name)}") {
    val dense = if (Nulls.inner(node).isInstanceOf[Sparse]) Some(Layout.DENSE) else None
    val cast = Cast(Layouts.arrange(node, dense, None), dtype)
    values.get(name).fold(cast)(value => Fill(cast, Some(value)))
  }

  def matrix(table: Struct): Dense = {
    val gaps = members.filter(name => table(name).isInstanceOf[Nullable] && !fills.contains(name))
    if (gaps.nonEmpty) invalid(s"the stack has nulls in ${listed(gaps)}; give it or those a fill")
    def isQuick(one: Dense) =
      one.shape.size == 1 && (one.dtype == dtype || Cast.hasLoop(one.dtype, dtype))
    val parts = members.map { name =>
      table(name) match {
        case one: Dense if isQuick(one) => SideBySide.Part(name, one)
        case Nullable(one: Dense, valid) if isQuick(one) =>
          SideBySide.Part(name, one, Some(valid), fillers(name))
        case other => SideBySide.Part(name, Layouts.stack(member(name, other)))
      }
    }
    SideBySide(parts, dtype)
  }

  /** The matrix as float64, with NaN for the nulls that have no fill. */
  def numbers(table: Struct): Dense = {
    val nan = FromPlain.single(Double.NaN)
    def filled(name: String) = Fill(Cast(member(name, table(name)), DType.Float64), nan)
    SideBySide(
      members.map(name => SideBySide.Part(name, Layouts.stack(filled(name)))),
      DType.Float64
    )
  }

  def typeIn(table: ColumnType): ColumnType = {
    val width = members.map(table(_).width.getOrElse(1L)).sum
    ColumnType(VectorOf(dtype, Known(width)), Counts(table.counts.rows))
  }

  /** The field that Spark's `VectorAssembler` would give it, which names its features. */
  def sparkField(name: String, table: ColumnType): JsonNode = {
    val names = members.flatMap { member =>
      val own = SparkFields.featureNames(table(member)).lift
      table(member).width.fold(Seq(member)) { width =>
        (0 until width.toInt).map(i => s"${member}_${own(i).flatten.getOrElse(i)}")
      }
    }
    val numeric = names.zipWithIndex.map(named => Json.obj("idx" -> named._2, "name" -> named._1))
    val mlAttr = Json.obj("attrs" -> Json.obj("numeric" -> numeric), "num_attrs" -> names.size)
    val field = Json.obj("name" -> name, "type" -> Stack.VectorType, "nullable" -> true)
    Json.updated(field, "metadata" -> Json.obj("ml_attr" -> mlAttr))
  }
}

object Stack {
  private val ExactBits = Map("float16" -> 11, "bfloat16" -> 8, "float32" -> 24, "float64" -> 53)

  private lazy val VectorType = {
    def field(name: String, of: Any) =
      Json.obj(
        "name" -> name,
        "type" -> of,
        "nullable" -> (name != "type"),
        "metadata" -> Json.obj()
      )
    def array(of: String) =
      Json.obj("type" -> "array", "elementType" -> of, "containsNull" -> false)
    val parts = Seq(field("type", "byte"), field("size", "integer")) ++
      Seq(field("indices", array("integer")), field("values", array("double")))
    Json.obj(
      "type" -> "udt",
      "class" -> "org.apache.spark.ml.linalg.VectorUDT",
      "pyClass" -> "pyspark.ml.linalg.VectorUDT",
      "sqlType" -> Json.obj("type" -> "struct", "fields" -> parts)
    )
  }

  /** Makes the stack of these columns, with those of the `asked` options that are about it. */
  def of(name: String, members: Vector[String], table: ColumnType, asked: ReadView): Stack = {
    val sources = members.map { member =>
      val isMadeDense = asked.conversion.layouts.get(member).contains(Layout.DENSE)
      (table(member).logical, table(member).view) match {
        case (DenseOf(dtype, Seq()), _) if !dtype.isTime && !isMadeDense => dtype
        case (VectorOf(dtype, Known(n)), view) if n > 0 && (view == DenseView || isMadeDense) =>
          dtype
        case (_, view) =>
          val advice = if (view == SparseView) "; the layout \"dense\" makes it dense" else ""
          mismatch(
            s"it takes numbers and dense vectors, but ${quoted(member)} is ${table(member)}$advice"
          )
      }
    }
    val dtype = asked.conversion.dtypes.get(name).map(DType.named).getOrElse(exactType(sources))
    if (!dtype.isNumeric) invalid(s"it holds numbers or booleans, and so cannot be $dtype")
    val shared = asked.fills.get(name).toSeq.flatMap(dealt(_, members, table))
    val own = members.filter(_ != name).flatMap(member => asked.fills.get(member).map(member -> _))
    val stack = Stack(members, dtype, (shared ++ own).toMap)
    for (member <- stack.fills.keys) stack.member(member, UntypedColumns.allNull(table(member), 1))
    stack
  }

  /** The smallest type that holds every value of each of these. */
  private def exactType(sources: Seq[DType]): DType =
    DType.numeric
      .sortBy(t => (t.isFloat, t.size))
      .find(t => sources.forall(holds(t, _)))
      .getOrElse {
        mismatch(
          s"no one type holds all its members exactly, which are ${sources.distinct.mkString(", ")}; " +
            "give it a dtype, such as \"float32\""
        )
      }

  private def holds(target: DType, source: DType): Boolean = source.isNumeric && {
    if (source == target || source == DType.Bool) true
    else if (source.isFloat) target.isFloat && target.size > source.size
    else if (target.isFloat) 8 * source.size <= ExactBits(target.name)
    else target.size > source.size && (source.isUnsigned || !target.isUnsigned)
  }

  /** Deals a stack's fill out: one value to all members, or to each feature its own. */
  private def dealt(fill: Vector[Byte], members: Vector[String], table: ColumnType) = {
    val value = ReadView.decoded(fill)
    val starts = members.scanLeft(0L)(_ + table(_).width.getOrElse(1L))
    if (value.isColumn && value.rows != starts.last)
      invalid(s"its fill must be one value or ${starts.last} of them, found ${value.rows}")
    members.zip(starts).map { case (member, at) =>
      def own = table(member).width.fold(Trees.item(value, at))(n => value.slice(at, at + n))
      member -> (if (value.isColumn) ReadView.encoded(own) else fill)
    }
  }
}
