package ndbridge

import ndbridge.internal.JavaLists
import ndbridge.internal.arrays._
import ndbridge.internal.table.SparkFields
import org.tensorflow.ndarray.Shape

/** What a dataset stores in one column.
  * {{{
  * val width = dataset.schema.get("features").shape.get(0)
  * }}}
  */
final class ColumnSchema private[ndbridge] (column: ColumnType, described: => ColumnType) {

  /** "vector", "dense", "text", "bytes", "list" or "struct". */
  def kind: String = column.logical match {
    case _: VectorOf => "vector"
    case _: DenseOf => "dense"
    case TextOf(text) => text.name
    case _: ListOf => "list"
    case _: StructOf => "struct"
  }

  /** The type of the elements, however deep in lists.
    *
    * @throws NdbridgeException for a struct
    */
  def dtype: String = empty.dtype

  /** The shape of one row. A list's axis is `Shape.UNKNOWN_SIZE`. */
  def shape: Shape = empty.shape.tail

  /** Whether a row may be null, so that reading it takes a `fill`, or `valid` and `unmasked`. */
  def nullable: Boolean = column.hasNulls

  /** The names that Spark gave the features of a vector, with null for one that has none. It is
    * empty if none has a name.
    */
  def featureNames: java.util.List[String] =
    JavaLists.of(SparkFields.featureNames(described).map(_.orNull))

  /** What each number stands for, as Spark's `StringIndexer` recorded it. Otherwise it is empty. */
  def labels: java.util.List[String] = JavaLists.of(SparkFields.labels(described))

  /** The type in short, such as `dense float32[3]` or `list<int64>`. */
  override def toString: String = column.toString

  private def empty = NdData.wrap(column.empty)
}
