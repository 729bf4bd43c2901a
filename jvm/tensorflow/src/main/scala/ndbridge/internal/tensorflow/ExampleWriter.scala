package ndbridge.internal.tensorflow

import java.io.OutputStream

import com.google.protobuf.UnsafeByteOperations.unsafeWrap
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.interop.Records
import org.tensorflow.proto.{BytesList, Example, Feature, Features, FloatList, Int64List}

/** Makes an `Example` of each row. A null is a feature of no kind. */
object ExampleWriter {
  private final class Column(val name: String, val valid: Bytes, val lists: Lists)

  /** Gives what writes the table, after refusing anything that an Example cannot hold. */
  def apply(table: Struct): OutputStream => Unit = {
    val columns = table.fields.flatMap { case (name, node) =>
      val blanked = node match {
        case nullable: Nullable => Nulls.blank(nullable).inner
        case _ => node
      }
      inColumn(name)(features(name, blanked).map { case (key, lists) =>
        new Column(key, Nulls.valid(node), lists.mapChildren(storable))
      })
    }
    Trees.dict(columns.map(column => column.name -> column.lists)) // refuses a name used twice
    stream =>
      Bytes.times(table.rows) { row =>
        val features = Features.newBuilder
        for (column <- columns) {
          val isNull = column.valid.byte(row) == 0
          features.putFeature(
            column.name,
            if (isNull) Feature.getDefaultInstance else feature(column.lists, row)
          )
        }
        Records.write(Example.newBuilder.setFeatures(features).build.toByteArray, stream)
      }
  }

  /** A column's features. A sparse one becomes what `tf.io.SparseFeature` reads, and its width. */
  private def features(name: String, node: Node): Seq[(String, Lists)] = node match {
    case Sparse(offsets, indices, values, width, _) =>
      val size = width.getOrElse(0L)
      val sizes = Dense.flat(DType.Int64, Bytes.tabulate(node.rows, 8)(_ => size))
      Seq(s"$name.indices" -> Lists(offsets, indices), s"$name.values" -> Lists(offsets, values)) ++
        features(s"$name.size", sizes)
    case dense: Dense if dense.shape.size > 1 => Seq(name -> Layouts.toLists(dense))
    case lists: Lists => Seq(name -> lists)
    case _ => Seq(name -> Lists(Runs.even(node.rows, 1), node))
  }

  private def storable(items: Node): Node = items match {
    case text: Text => text
    case Dense(dtype, Seq(_), _) if dtype == DType.Float64 || !dtype.isNumeric =>
      invalid(s"an Example holds float32 and int64, not $dtype; cast it first")
    case dense @ Dense(dtype, Seq(_), _) =>
      Cast.elements(dense, if (dtype.isFloat) DType.Float32 else DType.Int64)
    case nullable: Nullable if nullable.nulls == 0 => storable(nullable.inner)
    case _ => unsupported("an Example holds flat lists with no null items; flatten it first")
  }

  private def feature(lists: Lists, row: Long): Feature = {
    val first = lists.offsets.long(row)
    def each(add: Long => Unit): Unit = Bytes.times(lists.length(row))(i => add(first + i))
    val feature = Feature.newBuilder
    lists.item match {
      case Dense(DType.Int64, _, data) =>
        val list = Int64List.newBuilder
        each(i => list.addValue(data.long(i)))
        feature.setInt64List(list).build
      case Dense(_, _, data) =>
        val list = FloatList.newBuilder
        each(i => list.addValue(java.lang.Float.intBitsToFloat(data.integer(4 * i, 4).toInt)))
        feature.setFloatList(list).build
      case text =>
        val list = BytesList.newBuilder
        each(i => list.addValue(unsafeWrap(text.asInstanceOf[Text].row(i))))
        feature.setBytesList(list).build
    }
  }
}
