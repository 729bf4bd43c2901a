package ndbridge

import java.util.concurrent.Future

import scala.annotation.varargs

import com.esotericsoftware.kryo.DefaultSerializer
import com.esotericsoftware.kryo.serializers.JavaSerializer
import ndbridge.internal.{Errors, SerializedBatch, Threads}
import ndbridge.internal.arrays._
import ndbridge.internal.dataset.{BatchPlan, BatchSettings, Cursor, Rows}
import org.tensorflow.ndarray.LongNdArray

/** Named columns of the same rows. It stays valid for good, and needs no closing. */
@DefaultSerializer(classOf[JavaSerializer])
final class Batch private[ndbridge] (table: Struct, numbers: Bytes) extends NdData(table, "") {

  /** Each row's place in the dataset, for joining predictions back. */
  def rowNumbers(): LongNdArray = numbered.longs()

  private def numbered = NdData.wrap(Dense.flat(DType.Int64, numbers))

  private[ndbridge] override def serialForm: AnyRef =
    new SerializedBatch(NdData.wrap(node), numbered)
}

/** One epoch of batches, in the same order as Python gives. It can be iterated again, and each
  * method returns a changed copy.
  */
final class Batches private[ndbridge] (source: Rows, settings: BatchSettings)
    extends java.lang.Iterable[Batch] {
  private val plan = new BatchPlan(source, settings)

  @varargs def columns(names: String*): Batches =
    changed(settings.copy(columns = source.schema.select(names.distinct).names))
  def shuffled(seed: Long): Batches = changed(settings.copy(seed = Some(seed)))
  def epoch(epoch: Long): Batches = changed(settings.copy(epoch = epoch))

  /** Shares the epoch among ranks. All take equally many steps, so a last batch may be empty. */
  def rank(rank: Int, worldSize: Int): Batches =
    changed(settings.copy(rank = rank, worldSize = worldSize))

  /** Resumes after this many rows, counted over all ranks. */
  def start(rows: Long): Batches = changed(settings.copy(start = rows))

  /** Leaves out a last step that would not be full on every rank. */
  def dropLast(): Batches = changed(settings.copy(dropLast = true))

  /** About how many rows are shuffled together; by default 2^20, or fewer with `streams`. */
  def window(rows: Int): Batches = changed(settings.copy(window = Some(rows)))

  /** Weaves the order from this many streams, so that a rank reads only its own share of the data.
    * The world size must divide it.
    */
  def streams(count: Int): Batches = changed(settings.copy(streams = Some(count)))

  /** How many batches a background thread keeps ready; by default 2. */
  def prefetch(batches: Int): Batches = changed(settings.copy(prefetch = batches))

  def steps: Long = plan.steps

  def iterator(): BatchIterator = new BatchIterator(source, plan)
  def foreach[U](body: Batch => U): Unit = iterator().foreach(body)

  private def changed(next: BatchSettings) = new Batches(source, next)
}

/** Both a Scala and a Java iterator. It may be dropped halfway: its thread ends when idle.
  *
  * Threads may share it, and each batch then goes to one of them. They should use `foreach` or
  * `forEachRemaining`, since another thread may take the last batch between `hasNext` and `next`.
  */
final class BatchIterator private[ndbridge] (source: Rows, plan: BatchPlan)
    extends scala.collection.AbstractIterator[Batch]
    with java.util.Iterator[Batch] {
  private val cursor = new Cursor(source, plan)
  private val ahead = new java.util.ArrayDeque[Future[Batch]]
  private var taken = 0L
  private var handedOut = 0L // stops at a step that fails, so that a resume takes it again
  if (plan.settings.seed.isEmpty && plan.settings.epoch != 0)
    Errors.warn("epoch has no effect without shuffled(seed): the rows come in stored order")

  private lazy val worker = new Threads("prefetch", 1)

  /** With `epoch`, the state for a checkpoint: `Batches.start` resumes from here, after the batches
    * that were handed out. It counts the rows of all ranks.
    */
  def start: Long = synchronized(plan.reached(handedOut))
  def epoch: Long = plan.settings.epoch

  def hasNext: Boolean = synchronized(taken < plan.steps)

  override def foreach[U](body: Batch => U): Unit =
    Iterator
      .continually(synchronized(if (hasNext) Some(next()) else None))
      .takeWhile(_.nonEmpty)
      .foreach(_.foreach(body))

  override def forEachRemaining(body: java.util.function.Consumer[_ >: Batch]): Unit =
    foreach(body.accept(_))

  def next(): Batch = synchronized {
    if (!hasNext) throw new NoSuchElementException("the epoch is over")
    taken += 1
    val batch = if (plan.settings.prefetch == 0) make(taken - 1) else prefetched()
    if (handedOut == taken - 1) handedOut = taken
    batch
  }

  private def prefetched(): Batch = {
    while (ahead.size <= plan.settings.prefetch && taken + ahead.size <= plan.steps) {
      val step = taken + ahead.size - 1
      ahead.add(worker.start(make(step)))
    }
    Threads.await(ahead.remove())
  }

  private def make(step: Long): Batch = {
    val (table, numbers) = cursor.take(step)
    new Batch(table, numbers)
  }
}
