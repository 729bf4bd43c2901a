package ndbridge

import ndbridge.internal.JavaLists
import ndbridge.internal.arrays._
import ndbridge.internal.table.SparkFields
import org.tensorflow.ndarray.Shape

/** What a dataset stores in one column. */
final class ColumnSchema private[ndbridge] (column: ColumnType, described: => ColumnType) {

  /** "vector", "dense", "text", "bytes", "list" or "struct". */
  def kind: String = column.logical match {
    case _: VectorOf => "vector"
    case _: DenseOf => "dense"
    case TextOf(text) => text.name
    case _: ListOf => "list"
    case _: StructOf => "struct"
  }

  /** The type of the elements, however deep in lists. A struct has none. */
  def dtype: String = empty.dtype

  /** Of one row. A list's axis is `Shape.UNKNOWN_SIZE`. */
  def shape: Shape = empty.shape.tail

  /** Whether a row may be null, so that reading it takes a `fill`, or `valid` and `unmasked`. */
  def nullable: Boolean = column.hasNulls

  /** As `NdDataset.featureNames`. */
  def featureNames: java.util.List[String] =
    JavaLists.of(SparkFields.featureNames(described).map(_.orNull))

  /** What each number stands for, as Spark's `StringIndexer` recorded it. Otherwise it is empty. */
  def labels: java.util.List[String] = JavaLists.of(SparkFields.labels(described))

  override def toString: String = column.toString

  private def empty = NdData.wrap(column.empty)
}
