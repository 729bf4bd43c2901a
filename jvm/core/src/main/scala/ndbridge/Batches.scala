package ndbridge

import java.util.concurrent.Future

import scala.annotation.varargs
import scala.util.{Failure, Try}

import com.esotericsoftware.kryo.DefaultSerializer
import com.esotericsoftware.kryo.serializers.JavaSerializer
import ndbridge.internal.dataset.ReadView
import ndbridge.internal.epochs.{BatchSettings, Cursor, Run}
import ndbridge.internal.read.Rows
import ndbridge.internal.table.Meaning
import ndbridge.internal.{Errors, SerializedBatch, Threads}
import ndbridge.internal.arrays._
import org.tensorflow.ndarray.LongNdArray

/** Named columns of the same rows. It stays valid for good, and needs no closing.
  *
  * `epoch` and `nextStart` are the position after it, from which `Batches` can resume.
  */
@DefaultSerializer(classOf[JavaSerializer])
final class Batch private[ndbridge] (
    table: Struct,
    numbers: () => Bytes,
    val epoch: Long,
    val nextStart: Long,
    origin: Meaning
) extends NdData(table, "", origin) {

  /** Each row's place, for joining predictions back. A filter or a subset counts only its own rows. */
  def rowNumbers(): LongNdArray = numbered.longs()

  private lazy val numbered = NdData.wrap(Dense.flat(DType.Int64, numbers()))

  private[ndbridge] override def serialForm: AnyRef =
    new SerializedBatch(NdData.wrap(node), numbered, epoch, nextStart)
}

private[ndbridge] object Batch {
  private[ndbridge] def restored(table: NdData, numbers: NdData, epoch: Long, next: Long): Batch =
    new Batch(
      Trees.table(table.node),
      () => Layouts.stack(numbers.node).data,
      epoch,
      next,
      Meaning.Unknown
    )
}

/** One or more epochs of batches, in the same order as Python gives. It can be iterated again, and each
  * method returns a changed copy.
  */
final class Batches private[ndbridge] (source: Rows, view: ReadView, settings: BatchSettings)
    extends java.lang.Iterable[Batch] {
  private val run = new Run(source, settings)

  @varargs def columns(names: String*): Batches =
    changed(settings.copy(columns = source.schema.select(names.distinct).names))
  def shuffled(seed: Long): Batches = changed(settings.copy(seed = Some(seed)))
  def epoch(epoch: Long): Batches = changed(settings.copy(epoch = epoch))

  /** Goes on until this many epochs are done in all. `epoch` and `start` say where it begins, and
    * every later epoch is whole.
    */
  def epochs(count: Long): Batches = changed(settings.copy(epochs = Some(count)))

  /** Shares the epoch among ranks. All take equally many steps, so a last batch may be empty. */
  def rank(rank: Int, worldSize: Int): Batches =
    changed(settings.copy(rank = rank, worldSize = worldSize))

  /** Resumes after this many rows, counted over all ranks. A copy for another `epoch` keeps this, so
    * run several with `epochs`.
    */
  def start(rows: Long): Batches = changed(settings.copy(start = rows))

  /** Leaves out a last step that would not be full on every rank. */
  def dropLast(): Batches = changed(settings.copy(dropLast = true))

  /** About how many rows are shuffled together; by default 2^20, or fewer with `streams`. */
  def window(rows: Int): Batches = changed(settings.copy(window = Some(rows)))

  /** Weaves the order from this many streams, so that a rank reads only its own share of the data.
    * The world size must divide it.
    */
  def streams(count: Int): Batches = changed(settings.copy(streams = Some(count)))

  /** How many batches a background thread keeps ready at least; by default 2. */
  def prefetch(batches: Int): Batches = changed(settings.copy(prefetch = batches))

  def steps: Long = run.steps

  def iterator(): BatchIterator = new BatchIterator(source, view, run)
  def foreach[U](body: Batch => U): Unit = iterator().foreach(body)

  // For Scala's `for … yield`. These run at once; the same methods of `iterator()` are lazy.
  def map[A](body: Batch => A): Vector[A] = withFilter(_ => true).map(body)
  def flatMap[A](body: Batch => Iterable[A]): Vector[A] = withFilter(_ => true).flatMap(body)
  def withFilter(keep: Batch => Boolean): WithFilter = new WithFilter(keep)

  final class WithFilter private[Batches] (keep: Batch => Boolean) {
    def foreach[U](body: Batch => U): Unit = iterator().filter(keep).foreach(body)
    def map[A](body: Batch => A): Vector[A] = iterator().filter(keep).map(body).toVector
    def flatMap[A](body: Batch => Iterable[A]): Vector[A] = map(body).flatten
    def withFilter(more: Batch => Boolean): WithFilter = new WithFilter(b => keep(b) && more(b))
  }

  private def changed(next: BatchSettings) = new Batches(source, view, next)
}

/** Both a Scala and a Java iterator. It may be dropped halfway: its thread ends when idle.
  *
  * Threads may share it, and each batch then goes to one of them. They should use `foreach` or
  * `forEachRemaining`, since another thread may take the last batch between `hasNext` and `next`.
  */
final class BatchIterator private[ndbridge] (source: Rows, view: ReadView, run: Run)
    extends scala.collection.AbstractIterator[Batch]
    with java.util.Iterator[Batch] {
  private val meaning = Meaning.of(source.described).after(view.conversion)
  private var cursor = Option.empty[Cursor] // of the thread that makes batches
  private var made = 0L // by that thread
  private val ahead = new java.util.ArrayDeque[Future[Vector[Try[Batch]]]]
  private val ready = new java.util.ArrayDeque[Try[Batch]]
  private var groupSize = 1
  private var taken = 0L
  private var handedOut = 0L // stops at a step that fails, so that a resume takes it again
  if (run.settings.seed.isEmpty && run.settings.epoch != 0 && run.settings.epochs.isEmpty)
    Errors.warn("epoch has no effect without shuffled(seed): the rows come in stored order")

  private lazy val worker = new Threads("prefetch", 1)

  /** With `epoch`, the state for a checkpoint: `Batches.start` resumes from here, after the batches
    * that were handed out. It counts the rows of all ranks.
    */
  def start: Long = synchronized(run.reached(handedOut)._2)
  def epoch: Long = synchronized(run.reached(handedOut)._1)

  def hasNext: Boolean = synchronized(taken < run.steps)

  override def foreach[U](body: Batch => U): Unit =
    Iterator
      .continually(synchronized(if (hasNext) Some(next()) else None))
      .takeWhile(_.nonEmpty)
      .foreach(_.foreach(body))

  override def forEachRemaining(body: java.util.function.Consumer[_ >: Batch]): Unit =
    foreach(body.accept(_))

  def next(): Batch = synchronized {
    if (!hasNext) throw new NoSuchElementException("there are no more batches")
    if (ready.isEmpty)
      (if (run.settings.prefetch == 0) group() else prefetched()).foreach(ready.add)
    taken += 1
    val batch = ready.remove().get
    if (handedOut == taken - 1) handedOut = taken
    batch
  }

  private def prefetched(): Vector[Try[Batch]] = {
    val wanted = 1 + (run.settings.prefetch + groupSize - 1L) / groupSize
    while (ahead.size < math.min(wanted, run.steps - taken)) ahead.add(worker.start(group()))
    // An interrupted wait leaves the group in its place.
    val batches = Threads.await(ahead.peek)
    ahead.remove()
    groupSize = batches.size
    batches
  }

  /** The next batches, which are gathered together. A failure takes the place of one step. */
  private def group(): Vector[Try[Batch]] =
    if (made == run.steps) Vector.empty
    else {
      // A view may make a batch far larger than its rows are.
      val batches =
        try make(if (view.conversion.isEmpty) Int.MaxValue else 1)
        catch { case failure: Throwable => Vector(Failure(failure)) }
      made += batches.size
      batches
    }

  private def make(most: Int): Vector[Try[Batch]] = {
    val (plan, number) = run.locate(made)
    if (!cursor.exists(_.plan.settings == plan.settings)) cursor = Some(new Cursor(source, plan))
    cursor.get.take(number, most).zipWithIndex.map { case (step, i) =>
      val next = plan.reached(number + i + 1)
      Try(new Batch(view(step.table), step.numbers, plan.settings.epoch, next, meaning))
    }
  }
}
