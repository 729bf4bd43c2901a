package ndbridge.internal.table

import com.fasterxml.jackson.core.JsonPointer
import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.node.{MissingNode, ObjectNode}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{ColumnType, Known, VectorOf}
import ndbridge.internal.format.Json

/** Spark's metadata: feature names, labels and kinds of timestamp, which an append must keep. */
object SparkFields {
  private val Children = Seq("type", "elementType", "keyType", "valueType")
  private val Groups = Seq("numeric", "nominal", "binary")
  private val Numbers = Map("int8" -> "byte", "int16" -> "short", "int32" -> "integer") ++
    Map("int64" -> "long", "float32" -> "float", "float64" -> "double")

  def of(column: ColumnType): JsonNode = column.extras.spark.getOrElse(MissingNode.getInstance)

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
      for (ours <- field; theirs <- found)
        extend(ours, theirs, rowsStay && column.counts.nulls < column.counts.rows)
      val first = found.filter(hasNames).map(asStored(_, column))
      column.copy(extras = column.extras.copy(field.orElse(first)))
    }

  def warnOfUnnamed(old: ColumnType, added: ColumnType): Unit =
    for ((name, column) <- added.fields if column.counts.nulls < column.counts.rows)
      if (!hasNames(of(column)) && old.find(name).map(of).exists(hasNames))
        warn(
          s"column ${quoted(name)} has labels or feature names, and rows without any are joining " +
            "it, so nothing checks that their numbers mean the same"
        )

  /** Walks two fields, or two types, side by side, and changes the first. */
  def extend(old: JsonNode, added: JsonNode, isBound: Boolean = true): Unit = old match {
    case field: ObjectNode if added.isObject =>
      val (before, after) = (old.at("/metadata/ml_attr"), added.at("/metadata/ml_attr"))
      if (isBound && namesAny(before)) extendAttributes(before, after)
      else if (namesAny(after)) field.withObject("/metadata").replace("ml_attr", after.deepCopy())
      for (key <- Children) extend(old.path(key), added.path(key), isBound)
      val fields = Json.items(added.path("fields")).map(f => f.path("name") -> f).toMap
      for (field <- Json.items(old.path("fields")); other <- fields.get(field.path("name")))
        inColumn(field.path("name").asText)(extend(field, other, isBound))
    // Between these, a time zone would have to decide.
    case _ if old != added && Seq(old, added).forall(_.asText.matches("date|timestamp.*")) =>
      mismatch(s"expected ${old.asText}, found ${added.asText}; cast it")
    case _ =>
  }

  /** Whether a field or a type names any feature or label, at any depth. */
  private def hasNames(field: JsonNode): Boolean = field.isObject &&
    (namesAny(field.at("/metadata/ml_attr")) ||
      (Children.map(field.path(_)) ++ Json.items(field.path("fields"))).exists(hasNames))

  private def namesAny(mlAttr: JsonNode) = !mlAttr.path("vals").isEmpty ||
    Groups
      .flatMap(g => Json.items(mlAttr.at(s"/attrs/$g")))
      .exists(a => a.has("name") || a.has("vals"))

  /** An append may have converted the numbers that the field describes. */
  private def asStored(field: JsonNode, column: ColumnType): JsonNode =
    Numbers.get(column.toString).fold(field)(field.deepCopy[ObjectNode].put("type", _))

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

  private def extendLabels(old: JsonNode, added: JsonNode): Unit =
    for ((found, number) <- Json.items(added.path("vals")).zipWithIndex) {
      val labels = old.withArray(JsonPointer.compile("/vals"))
      if (number == labels.size) labels.add(found)
      else if (labels.get(number) != found)
        mismatch(
          s"expected the label $number to mean ${quoted(labels.get(number).asText)}, found " +
            s"${quoted(found.asText)}; index with the model that was fitted for this dataset"
        )
    }
}
