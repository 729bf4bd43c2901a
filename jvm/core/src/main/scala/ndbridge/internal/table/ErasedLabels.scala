package ndbridge.internal.table

import scala.collection.mutable

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.shaded.jackson.databind.node.{ArrayNode, ObjectNode}
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Json, Stored, TensorFile}
import ndbridge.internal.stores.Store
import ndbridge.internal.table.SparkFields.{blanksOf, fieldsOf}

/** Keeps an append from bringing back the labels of erased rows: see "Erased labels" in FORMAT.md. */
object ErasedLabels {

  /** The names of the fields that lead into a column, and a feature there, or 0 for single numbers. */
  private type Place = (List[String], Long)

  /** The type of new rows, without the labels that `old` has blanked and that they do not use. */
  def leftOut(added: ColumnType, old: ColumnType, shards: Seq[Shard], store: Store): ColumnType =
    added.mapFields { (name, column) =>
      val blanks = old
        .find(name)
        .toSeq
        .flatMap(stored => attributes(SparkFields.of(stored)))
        .collect { case (place, found, _) if blanksOf(found).nonEmpty => place -> blanksOf(found) }
        .toMap
      if (blanks.isEmpty || column.extras.spark.isEmpty) column
      else {
        val unused = blanks.map { case (place, numbers) =>
          place -> (mutable.BitSet.empty ++= numbers)
        }
        for (shard <- shards; rows <- readColumn(shard, name, store))
          for ((path, places) <- unused.groupBy(_._1._1))
            removeUsedLabels(
              rows,
              path,
              mutable.LongMap(places.toSeq.map(p => p._1._2 -> p._2): _*)
            )
        val field = SparkFields.of(column).deepCopy[JsonNode]
        for ((place, attribute, isOneHot) <- attributes(field); numbers <- unused.get(place))
          blankLabels(attribute, numbers.toSet, isOneHot)
        SparkFields.attach(column, Some(field))
      }
    }

  /** Each of Spark's attributes in a field that can have labels, and whether it is one-hot. */
  private def attributes(field: JsonNode): Seq[(Place, ObjectNode, Boolean)] = {
    val mlAttr = field.at("/metadata/ml_attr")
    val whole = Some(mlAttr).collect {
      case it: ObjectNode if it.has("vals") => ((List.empty[String], 0L), it, false)
    }
    val features = Seq("nominal", "binary").flatMap { group =>
      Json.items(mlAttr.at(s"/attrs/$group")).collect { case it: ObjectNode =>
        ((List.empty[String], it.path("idx").asLong), it, group == "binary")
      }
    }
    val types = Iterator.iterate(field.path("type"))(_.path("elementType"))
    val inner = for {
      (name, child) <- fieldsOf(types.dropWhile(_.has("elementType")).next()).toSeq
      ((path, feature), attribute, isOneHot) <- attributes(child)
    } yield ((name :: path, feature), attribute, isOneHot)
    whole.toSeq ++ features ++ inner
  }

  private def blankLabels(attribute: ObjectNode, numbers: Set[Int], isOneHot: Boolean): Unit = {
    val texts = attribute.path("vals")
    for (number <- numbers if number < texts.size) texts.asInstanceOf[ArrayNode].set(number, "")
    if (isOneHot && numbers(1)) attribute.remove("name")
    SparkFields.setBlanks(
      attribute,
      blanksOf(attribute) ++ numbers.filter(_ < texts.size || isOneHot)
    )
  }

  /** Reads a column of a shard that has just been written, in pieces of bounded size. */
  private def readColumn(shard: Shard, name: String, store: Store): Iterator[Node] = {
    val column = Stored(new TensorFile(store.open(Shard.innerPath(shard.entry)), true)).fields(name)
    val step = 1 + shard.rows * (16L << 20) / shard.decodedBytes
    (0L until shard.rows by step).iterator.map(at =>
      column.read(at, math.min(at + step, shard.rows))
    )
  }

  /** Takes the numbers that the rows have at this path out of `unused`, which goes by feature. */
  private def removeUsedLabels(
      rows: Node,
      path: List[String],
      unused: mutable.LongMap[mutable.BitSet]
  ): Unit = {
    def found(feature: Long, value: Double): Unit = {
      val numbers = unused.getOrNull(feature)
      if (numbers != null && value >= 0 && value == value.toInt) numbers -= value.toInt
    }
    def number(values: Dense, place: Long): Double = {
      val bits = values.dtype.long(values.data, place)
      if (values.dtype.isFloat) Floats.decode(bits, values.dtype) else bits.toDouble
    }
    (Nulls.present(rows), path) match {
      case (struct: Struct, name :: rest) if struct.names.contains(name) =>
        removeUsedLabels(struct(name), rest, unused)
      case (lists: Lists, _ :: _) => removeUsedLabels(lists.item, path, unused)
      case (lists @ Lists(offsets, values: Dense), Nil) => // vectors that were stored as lists
        Bytes.times(lists.rows) { row =>
          Bytes.times(lists.length(row))(i => found(i, number(values, offsets.long(row) + i)))
        }
      case (dense: Dense, Nil) if dense.rows > 0 =>
        val width = dense.count / dense.rows
        for (feature <- unused.keys if feature < width)
          Bytes.times(dense.rows)(row => found(feature, number(dense, row * width + feature)))
      case (sparse: Sparse, Nil) =>
        val stored = unused.mapValuesNow(_ => Array(0L))
        Bytes.times(sparse.values.count) { entry =>
          val count = stored.getOrNull(sparse.index(entry))
          if (count != null) count(0) += 1
          found(sparse.index(entry), number(sparse.values, entry))
        }
        for ((feature, count) <- stored if count(0) < sparse.rows) found(feature, 0)
      case _ =>
    }
  }
}
