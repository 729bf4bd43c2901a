package ndbridge.internal.dataset

import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.node.{ArrayNode, MissingNode}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{ColumnType, Known, VectorOf}
import ndbridge.internal.format.Json

/** Spark's metadata: feature names, labels and kinds of timestamp, which an append must keep. */
object SparkFields {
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

  /** The old schema with any further labels. Throws if the same numbers mean something else now.
    * This needs only Spark's schema, so an append checks it before its job starts.
    */
  def appended(old: ColumnType, added: ColumnType): ColumnType = {
    old.checkSameColumns(added)
    old.mapFields { (name, column) =>
      val field = of(column).deepCopy[JsonNode]
      extend(field, of(added(name)))
      if (field.isMissingNode) column else column.copy(extras = column.extras.copy(Some(field)))
    }
  }

  /** Walks two fields, or two types, side by side, and changes the first. */
  def extend(old: JsonNode, added: JsonNode): Unit =
    if (old.isObject && added.isObject) {
      val (before, after) = (old.at("/metadata/ml_attr"), added.at("/metadata/ml_attr"))
      extendLabels(before, after)
      val features = attributes(after).toMap
      for ((position, was) <- attributes(before); is <- features.get(position)) {
        val (expected, found) = (was.path("name"), is.path("name"))
        if (expected.isTextual && found.isTextual && expected != found)
          mismatch(
            s"expected feature $position to be ${quoted(expected.asText)}, found " +
              s"${quoted(found.asText)}; assemble the features in the dataset's order"
          )
        about(s"feature $position")(extendLabels(was, is))
      }
      for (key <- Seq("type", "elementType", "keyType", "valueType"))
        extend(old.path(key), added.path(key))
      val fields = Json.items(added.path("fields")).map(f => f.path("name") -> f).toMap
      for (field <- Json.items(old.path("fields")); other <- fields.get(field.path("name")))
        inColumn(field.path("name").asText)(extend(field, other))
    } else if (old != added && Seq(old, added).forall(_.asText.startsWith("timestamp")))
      mismatch(s"expected ${old.asText}, found ${added.asText}; cast it")

  private def attributes(mlAttr: JsonNode): Seq[(Long, JsonNode)] = (for {
    group <- Seq("numeric", "nominal", "binary")
    attribute <- Json.items(mlAttr.at(s"/attrs/$group")) if attribute.path("idx").isIntegralNumber
  } yield attribute.get("idx").asLong -> attribute).sortBy(_._1)

  private def extendLabels(old: JsonNode, added: JsonNode): Unit = old.path("vals") match {
    case labels: ArrayNode =>
      for ((found, number) <- Json.items(added.path("vals")).zipWithIndex)
        if (number == labels.size) labels.add(found)
        else if (labels.get(number) != found)
          mismatch(
            s"expected the label $number to mean ${quoted(labels.get(number).asText)}, found " +
              s"${quoted(found.asText)}; index with the model that was fitted for this dataset"
          )
    case _ =>
  }
}
