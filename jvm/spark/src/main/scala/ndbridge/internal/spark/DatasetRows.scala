package ndbridge.internal.spark

import ndbridge.NdDataset
import ndbridge.internal.TaskErrors
import ndbridge.internal.arrays.{Struct, Trees}
import org.apache.spark.SparkContext
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.types.StructType

/** Has the executors read an `NdDataset`, which brings its own version, subset and view. */
object DatasetRows {
  private val TaskBytes = 128L << 20

  /** Makes an RDD of the dataset's rows, in tasks of at most about `TaskBytes`. */
  def of(
      context: SparkContext,
      dataset: NdDataset,
      rowBytes: Long,
      schema: StructType
  ): RDD[InternalRow] = {
    val rows = dataset.rows
    val step = 1 + math.min(rows / context.defaultParallelism, TaskBytes / (rowBytes + 1))
    val starts = (0L until rows by step).toVector
    val shared = context.broadcast(dataset) // so that an executor opens and filters it only once
    context.parallelize(starts, math.max(starts.size, 1)).flatMap { start =>
      def all = tables(shared.value, start, math.min(start + step, rows))
      TaskErrors.sendEach(all.map(Cells.rows(_, schema))).flatten
    }
  }

  /** Reads rows in tables, each sized by the last, since a view may make rows far larger. */
  private def tables(dataset: NdDataset, start: Long, stop: Long) = new Iterator[Struct] {
    private var (at, count) = (start, 1L)
    def hasNext: Boolean = at < stop
    def next(): Struct = {
      val table = Trees.table(dataset.slice(at, math.min(at + count, stop)).node)
      at += table.rows
      count = 1 + math.min(16 * count, count * Export.TableBytes / (table.size(0, table.rows) + 1))
      table
    }
  }
}
