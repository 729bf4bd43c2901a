package ndbridge.internal.table

import scala.collection.mutable

import ndbridge.shaded.jackson.core.JsonPointer
import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.shaded.jackson.databind.node.{MissingNode, ObjectNode}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.Json

/** Spark's metadata: feature names, labels and kinds of timestamp, which an append must keep. */
object SparkFields {
  val Blanked = "blanked" // in an attribute: the numbers whose labels were erased
  private val Children = Seq("type", "elementType", "keyType", "valueType")
  private val Groups = Seq("numeric", "nominal", "binary")
  private val MostDenseFeatures = 256

  /** The column's Spark field, or a missing node if it has none. */
  def of(column: ColumnType): JsonNode = column.extras.spark.getOrElse(MissingNode.getInstance)

  /** The column with this field, which also tells which of its times are instants. */
  def attach(column: ColumnType, field: Option[JsonNode]): ColumnType = {
    val timed = field.fold(column)(found => withClocks(column, found.path("type")))
    timed.copy(extras = timed.extras.copy(spark = field))
  }

  /** Attaches the field to rows that leave Spark, and lets it decide the vectors' views. */
  def describeExport(column: ColumnType, field: Option[JsonNode]): ColumnType =
    field.foldLeft(attach(column, field))((own, it) => withViews(own, it.path("type"), Some(it)))

  /** Makes assembled vectors dense. Spark picks a form for each row, so tables would differ. */
  private def withViews(
      column: ColumnType,
      sparkType: JsonNode,
      field: Option[JsonNode]
  ): ColumnType = column.logical match {
    case ListOf(item) => column.copy(ListOf(withViews(item, sparkType.path("elementType"), None)))
    case _: StructOf =>
      val fields = fieldsOf(sparkType)
      column.mapFields { (name, child) =>
        fields.get(name).fold(child)(it => withViews(child, it.path("type"), Some(it)))
      }
    case _ =>
      val width = withDeclaredWidth(attach(column, field)).width.getOrElse(0L)
      val isAssembled = field.map(_.at("/metadata/ml_attr")).exists { mlAttr =>
        mlAttr.isObject && mlAttr.at("/attrs/binary").size < width && width <= MostDenseFeatures
      }
      if (isAssembled) column.copy(view = DenseView) else column
  }

  /** Gives a vector that no row has shown the width that its field declares. */
  def withDeclaredWidth(column: ColumnType): ColumnType = column.logical match {
    case VectorOf(dtype, NotKnownYet) =>
      val features = Some(of(column).at("/metadata/ml_attr/num_attrs"))
      val declared = features.filter(Json.isCount(_, Long.MaxValue)).map(_.asLong)
      column.copy(VectorOf(dtype, Inferred(declared)))
    case _ => column
  }

  private def withClocks(column: ColumnType, sparkType: JsonNode): ColumnType = {
    val element = sparkType.path("elementType")
    column.logical match {
      case ListOf(item) if sparkType.has("keyType") && item.fields.nonEmpty =>
        column.copy(ListOf(item.mapFields((n, f) => withClocks(f, sparkType.path(s"${n}Type")))))
      case ListOf(item) => column.copy(ListOf(withClocks(item, element)))
      case _: StructOf =>
        val fields = fieldsOf(sparkType)
        column.mapFields((name, f) =>
          fields.get(name).fold(f)(it => withClocks(f, it.path("type")))
        )
      case _: DenseOf if !element.isMissingNode => withClocks(column, element)
      case DenseOf(dtype, _) if dtype.name.matches("datetime64.[^YMWD]+.") =>
        val clock = Map("timestamp" -> "instant", "timestamp_ntz" -> "wall").get(sparkType.asText)
        column.copy(extras = column.extras.copy(clock = clock.orElse(column.extras.clock)))
      case _ => column
    }
  }

  def fieldsOf(struct: JsonNode): Map[String, JsonNode] =
    Json.items(struct.path("fields")).map(field => field.path("name").asText -> field).toMap

  /** The n of a column that Spark knows as char(n), whose trailing spaces do not count; or 0. It
    * throws for a column with a collation, since only Spark can tell which texts are equal there.
    */
  def paddedLength(column: ColumnType): Int = {
    val (field, padded) = (of(column), """char\((\d+)\)""".r)
    val collations = Json.entries(field.at("/metadata/__COLLATIONS")).map(_._2.asText) ++
      field.path("type").asText.split(" collate ").drop(1)
    for (collation <- collations if !collation.endsWith("UTF8_BINARY"))
      mismatch(
        s"it has the collation $collation, by which only Spark can compare; choose the rows by " +
          "another column, or export this one cast to a plain string"
      )
    val declared = field.at("/metadata/__CHAR_VARCHAR_TYPE_STRING").asText
    padded.unapplySeq(declared).fold(0)(_.head.toInt)
  }

  /** A name or None for each feature of a vector column. Empty if no feature has a name. */
  def featureNames(column: ColumnType): Seq[Option[String]] = {
    val names = attributes(of(column).at("/metadata/ml_attr")).collect {
      case (position, feature) if feature.path("name").isTextual =>
        position -> feature.get("name").asText
    }.toMap
    column.logical match {
      case VectorOf(_, Known(width)) if names.nonEmpty => (0L until width).map(names.get)
      case _ => Nil
    }
  }

  def labels(column: ColumnType): Seq[String] =
    Json.items(of(column).at("/metadata/ml_attr/vals")).map(_.asText)

  /** The old schema with any further names and labels. Throws if the numbers in the rows that stay
    * would mean something else. It needs only Spark's schema, so it can run before a job.
    */
  def appended(old: ColumnType, added: ColumnType, rowsStay: Boolean = true): ColumnType =
    old.mapFields { (name, column) =>
      val found = added.find(name).flatMap(_.extras.spark)
      val field = column.extras.spark.map(_.deepCopy[JsonNode])
      column.merge(attach(column, found)) // which compares the clocks
      for (ours <- field; theirs <- found)
        extend(ours, theirs, rowsStay && column.counts.nulls < column.counts.rows)
      val first = found.filter(hasNames).map(withStoredType(_, column))
      attach(column, field.orElse(first))
    }

  /** Refuses rows from Spark that lack the labels or feature names of the column that they join.
    * Rows from elsewhere cannot have any, so they join with a warning.
    */
  def checkNamesAreKept(old: ColumnType, added: ColumnType): Unit =
    for ((name, column) <- added.fields if column.counts.nulls < column.counts.rows) {
      def problem = s"column ${quoted(name)} has labels or feature names, and"
      if (column.extras.spark.isEmpty && old.find(name).map(of).exists(hasNames))
        warn(
          s"$problem rows without any are joining it, so nothing checks that their numbers mean " +
            "the same"
        )
      else if (old.find(name).map(of).exists(hasLostNames(_, of(column))))
        mismatch(
          s"$problem these rows from Spark have lost theirs, as in a cast, so their numbers may " +
            "mean something else; keep the column's metadata, or put it back with df.withMetadata"
        )
    }

  /** Whether `added` names nothing at some place where the field or type `old` does. */
  private def hasLostNames(old: JsonNode, added: JsonNode): Boolean =
    old.isObject && added.isObject && {
      val fields = fieldsOf(added)
      hasNameOrLabel(old.at("/metadata/ml_attr")) && !hasNameOrLabel(
        added.at("/metadata/ml_attr")
      ) ||
      Children.exists(key => hasLostNames(old.path(key), added.path(key))) ||
      fieldsOf(old).exists { case (name, field) => fields.get(name).exists(hasLostNames(field, _)) }
    }

  /** Adds the names and labels of `added` to the field or type `old`. Throws if they disagree. */
  def extend(old: JsonNode, added: JsonNode, isBound: Boolean = true): Unit = old match {
    case field: ObjectNode if added.isObject =>
      val (before, after) = (old.at("/metadata/ml_attr"), added.at("/metadata/ml_attr"))
      if (isBound && hasNameOrLabel(before)) extendAttributes(before, after)
      else if (hasNameOrLabel(after))
        field.withObject("/metadata").replace("ml_attr", after.deepCopy())
      for (key <- Children) extend(old.path(key), added.path(key), isBound)
      val fields = fieldsOf(added)
      for ((name, field) <- fieldsOf(old); other <- fields.get(name))
        inColumn(name)(extend(field, other, isBound))
    // Between these, a time zone would have to decide.
    case _ if old != added && Seq(old, added).forall(_.asText.matches("date|timestamp.*")) =>
      mismatch(s"expected ${old.asText}, found ${added.asText}; cast it")
    case _ =>
  }

  /** Whether a field or a type names any feature or label, at any depth. */
  private def hasNames(field: JsonNode): Boolean = field.isObject &&
    (hasNameOrLabel(field.at("/metadata/ml_attr")) ||
      (Children.map(field.path(_)) ++ Json.items(field.path("fields"))).exists(hasNames))

  private def hasNameOrLabel(mlAttr: JsonNode) = !mlAttr.path("vals").isEmpty ||
    Groups
      .flatMap(g => Json.items(mlAttr.at(s"/attrs/$g")))
      .exists(a => a.has("name") || a.has("vals") || a.has(Blanked))

  /** The field with the column's number type, since an append may have converted its numbers. */
  private def withStoredType(field: JsonNode, column: ColumnType): JsonNode =
    SparkMetadata.withNumberType(field, column.toString)

  private def attributes(mlAttr: JsonNode): Seq[(Long, JsonNode)] = (for {
    group <- Groups
    attribute <- Json.items(mlAttr.at(s"/attrs/$group")) if attribute.path("idx").isIntegralNumber
  } yield attribute.get("idx").asLong -> attribute).sortBy(_._1)

  private def extendAttributes(old: JsonNode, added: JsonNode): Unit = {
    extendLabels(old, added)
    val before = attributes(old).toMap
    for (group <- Groups; is <- Json.items(added.at(s"/attrs/$group"))) {
      val (position, found) = (is.path("idx").asLong, is.path("name"))
      before.get(position) match {
        case Some(was: ObjectNode) =>
          if (found.isTextual) was.putIfAbsent("name", found)
          if (found.isTextual && was.get("name") != found)
            mismatch(
              s"expected feature $position to be ${quoted(was.get("name").asText)}, found " +
                s"${quoted(found.asText)}; assemble the features in the dataset's order"
            )
          about(s"feature $position")(extendLabels(was, is))
        case _ => old.withArray(JsonPointer.compile(s"/attrs/$group")).add(is.deepCopy[JsonNode])
      }
    }
  }

  def blanksOf(attribute: JsonNode): Set[Int] =
    Json.items(attribute.path(Blanked)).map(_.asInt).toSet

  def setBlanks(attribute: ObjectNode, numbers: Set[Int]): Unit =
    if (numbers.isEmpty) attribute.remove(Blanked)
    else numbers.toVector.sorted.foldLeft(attribute.putArray(Blanked))(_.add(_))

  /** Adds new labels to `old`, and throws if any differ. A blank one takes the other's text. */
  private def extendLabels(old: JsonNode, added: JsonNode): Unit = {
    val (ours, theirs) = (blanksOf(old), blanksOf(added))
    val (known, others) = (old.path("vals").size, Json.items(added.path("vals")))
    for ((found, number) <- others.zipWithIndex) {
      val labels = old.withArray(JsonPointer.compile("/vals"))
      if (number == labels.size) labels.add(found)
      else if (ours(number)) labels.set(number, found)
      else if (labels.get(number) != found && !theirs(number))
        mismatch(
          s"expected the label $number to mean ${quoted(labels.get(number).asText)}, found " +
            s"${quoted(found.asText)}; index with the model that was fitted for this dataset"
        )
    }
    val told =
      if (others.isEmpty && added.has("name")) 2 else others.size // a one-hot name is label 1
    val blanks = ours.filter(n => theirs(n) || n >= told) ++
      theirs.filter(n => known <= n && n < others.size)
    setBlanks(old.asInstanceOf[ObjectNode], blanks)
  }

  /** Gathers the fields of the tables of one write. Throws if they disagree. */
  final class Collector {
    private val fields, last = mutable.Map.empty[String, JsonNode]

    def add(metadata: SparkMetadata): Collector = {
      for ((name, field) <- metadata.columns if !last.put(name, field).exists(_ eq field))
        fields.get(name) match {
          case Some(known) => inColumn(name)(extend(known, field))
          case None => fields(name) = field.deepCopy[ObjectNode].put("name", name)
        }
      this
    }

    def attachTo(table: ColumnType): ColumnType =
      table.mapFields((name, column) => describeExport(column, fields.get(name)))
  }
}
