package ndbridge

import java.util.concurrent.Future

import scala.annotation.{nowarn, varargs}
import scala.util.{Failure, Try}

import ndbridge.internal.epochs.{BatchSettings, Checkpoints, Cursor, Run}
import ndbridge.internal.read.{ReadView, Rows}
import ndbridge.internal.{Errors, SerializedBatch, Threads}
import ndbridge.internal.arrays._
import org.tensorflow.ndarray.LongNdArray

/** Named columns of the same rows, which are read as those of any [[NdData]]. It stays valid for
  * good, and needs no closing.
  * {{{
  * for (batch <- dataset.batches(256)) {
  *   val (x, y) = (batch.floats("features"), batch.doubles("label"))
  *   val place = batch.checkpoint() // for Batches.resume
  * }
  * }}}
  *
  * @param epoch the epoch that the batch is in
  */
final class Batch private[ndbridge] (
    table: Struct,
    @transient private val numbers: () => Bytes,
    val epoch: Long,
    fields: SparkMetadata,
    @transient private val point: () => Option[String],
    @transient private val sourceRows: Bytes => Option[Bytes],
    @transient private val isOfSubset: Boolean
) extends NdData(table, "", fields) {
  @nowarn("cat=unused") private def this() =
    this(null, null, 0, null, null, null, false) // for Kryo

  // Kryo goes by the order of the fields' names, and the batches that it has stored have a long here.
  @nowarn("cat=unused") private val filler = 0L

  /** JSON for `Batches.resume`, or for Python: the place after this batch, and all that the order
    * depends on. It is the same on all ranks after the same step.
    *
    * @throws NdbridgeException if release 0.2.0 or an earlier one serialized the batch
    */
  def checkpoint(): String = checkpointText.getOrElse(
    Errors.invalid("an earlier release serialized this batch, so it has no checkpoint")
  )

  /** Each row's number in the whole stored version, as Spark's `row_numbers` gives it.
    *
    * @throws NdbridgeException for a `concat` of several datasets or versions
    */
  def sourceRowNumbers(): LongNdArray = sourced
    .map(_.longs())
    .getOrElse(
      Errors.invalid(
        "sourceRowNumbers needs rows of one version of one dataset, in a batch that no " +
          "earlier release serialized; use rowNumbers, or an id column"
      )
    )

  /** Each row's place in the dataset, or in several datasets laid end to end.
    *
    * @throws NdbridgeException for a subset of one dataset, where it would join the wrong rows
    */
  def rowNumbers(): LongNdArray =
    if (!self.isOfSubset) numbered.longs()
    else Errors.invalid("rowNumbers would count within this subset; call sourceRowNumbers")

  private def int64Column(longs: Bytes) = NdData.wrap(Dense.flat(DType.Int64, longs))
  private def self = whole.asInstanceOf[Batch]
  private def checkpointText = self.point()
  @transient private[ndbridge] lazy val numbered = int64Column(self.numbers())
  @transient private lazy val sourced = self.sourceRows(self.numbers()).map(int64Column)

  private[ndbridge] override def serialForm: AnyRef =
    new SerializedBatch(
      NdData.wrap(node),
      if (self.isOfSubset) null else numbered,
      epoch,
      checkpointText.orNull,
      sourced.orNull
    )
}

private[ndbridge] object Batch {
  private[ndbridge] def restored(
      table: NdData,
      numbers: NdData,
      epoch: Long,
      point: Option[String],
      sourced: Option[NdData]
  ): Batch =
    new Batch(
      Trees.table(table.node),
      () => Option(numbers).fold(Bytes.empty)(rows => Layouts.stack(rows.node).data),
      epoch,
      SparkMetadata.Unknown,
      () => point,
      _ => sourced.map(rows => Layouts.stack(rows.node).data),
      isOfSubset = numbers == null
    )
}

/** One or more epochs of batches, in the same order as Python gives. It can be iterated again. It
  * is immutable: each option returns a changed copy, and throws an [[NdbridgeException]] for a
  * value that is out of range.
  * {{{
  * val batches = dataset.batches(256).columns("features", "label").shuffled(7).epochs(3)
  * for (batch <- batches) train(batch.floats("features"), batch.doubles("label"))
  * }}}
  */
final class Batches private[ndbridge] (source: Rows, view: ReadView, settings: BatchSettings)
    extends java.lang.Iterable[Batch] {
  Errors.checkRange("start", settings.start, 0, source.rows)
  @volatile private var isFinished = false
  // A checkpoint is checked only now, so that the options may come in any order.
  private lazy val run = {
    settings.checkAllHaveEffect()
    val resumed = settings.resume.map(Checkpoints.resumed(source, settings, _))
    val planned = new Run(source, resumed.getOrElse(settings.withDefaults(source)))
    planned.checkEachRankGetsRows()
    planned
  }

  /** Reads only these columns; by default all.
    *
    * @throws SchemaException if there is no such column
    */
  @varargs def columns(names: String*): Batches =
    withSettings(settings.copy(columns = source.schema.select(view.stored(names.distinct)).names))

  /** Shuffles the rows, which by default come in stored order.
    *
    * @param seed decides the order, together with the epoch
    */
  def shuffled(seed: Long): Batches = withSettings(settings.copy(seed = Some(seed)))

  /** The epoch to run, or to begin with; by default 0. Each is shuffled in its own way. */
  def epoch(epoch: Long): Batches = withSettings(settings.copy(epoch = epoch, isEpochGiven = true))

  /** Goes on after a batch, in its epoch. `steps` and iterating throw unless the rows and the seed
    * are as they were. `window` and `streams` come from the checkpoint, and the batch size and the
    * world size may differ.
    *
    * @param checkpoint what `Batch.checkpoint` gave, or Python's `checkpoint`
    * @throws NdbridgeException if the text is no checkpoint, or one that only Python can resume
    */
  def resume(checkpoint: String): Batches =
    withSettings(settings.copy(resume = Some(Checkpoints.parse(checkpoint))))

  /** Runs several epochs; by default there is one. `resume`, or `epoch` and `start`, say where the
    * run begins, and every later epoch is whole.
    *
    * @param count how many are done in all when it ends, counted from epoch 0
    */
  def epochs(count: Long): Batches = withSettings(settings.copy(epochs = Some(count)))

  /** Shares each epoch among ranks. All take equally many steps, and no batch is empty.
    *
    * @param rank this one's number, from 0
    * @param worldSize how many there are; by default 1
    */
  def rank(rank: Int, worldSize: Int): Batches =
    withSettings(settings.copy(rank = rank, worldSize = worldSize))

  /** Skips rows of the first epoch; by default none. Prefer `resume`, since nothing checks this. A
    * copy for another `epoch` keeps it, so run several with `epochs`.
    *
    * @param rows counted over all ranks
    */
  def start(rows: Long): Batches = withSettings(settings.copy(start = rows, isStartGiven = true))

  /** Leaves out a last step that would not be full on every rank. */
  def dropLast(): Batches = withSettings(settings.copy(dropLast = true))

  /** About how many rows are shuffled together; by default those that fit in 512 MiB, and at
    * most 1,048,576. With `streams`, it is those that fit in 256 MiB.
    */
  def window(rows: Int): Batches = withSettings(settings.copy(window = Some(rows)))

  /** Weaves the order from streams, so that a rank reads only its own share of the data. For shuffled
    * rows of a remote dataset on several ranks, the default is the world size.
    *
    * @param count from 1 to 65,536. Unless the world size divides it, each rank reads all the data.
    */
  def streams(count: Int): Batches = withSettings(settings.copy(streams = Some(count)))

  /** How many batches a background thread keeps ready at least; by default 2. 0 uses none. */
  def prefetch(batches: Int): Batches = withSettings(settings.copy(prefetch = batches))

  /** The number of batches in all the epochs, which is the same on every rank. */
  def steps: Long = run.steps

  /** A new pass over the batches, which reads them as they are wanted.
    *
    * @throws NdbridgeException if a finished pass left rows out, as this one would again: after
    *   `resume` or `start`, or shuffled under `dropLast` with no `epoch`
    */
  def iterator(): BatchIterator = {
    if (isFinished && run.missesRows)
      Errors.invalid(
        "a second pass over these batches would miss the same rows as the first; call " +
          "epochs(count) to run several epochs"
      )
    isFinished ||= run.steps == 0
    new BatchIterator(source, view, run, () => isFinished = true)
  }

  /** Runs `body` on each batch in turn. */
  def foreach[U](body: Batch => U): Unit = iterator().foreach(body)

  /** Runs `body` on every batch at once, for `for … yield`. That of `iterator()` is lazy. */
  def map[A](body: Batch => A): Vector[A] = withFilter(_ => true).map(body)

  /** As `map`, with the results joined. */
  def flatMap[A](body: Batch => Iterable[A]): Vector[A] = withFilter(_ => true).flatMap(body)

  /** Keeps some of the batches, for an `if` in a `for`. */
  def withFilter(keep: Batch => Boolean): WithFilter = new WithFilter(keep)

  /** The batches that pass an `if` in a `for`. Its methods are those of [[Batches]]. */
  final class WithFilter private[Batches] (keep: Batch => Boolean) {

    /** Runs `body` on each batch that passes. */
    def foreach[U](body: Batch => U): Unit = iterator().filter(keep).foreach(body)

    /** The result of `body` for each batch that passes. */
    def map[A](body: Batch => A): Vector[A] = iterator().filter(keep).map(body).toVector

    /** As `map`, with the results joined. */
    def flatMap[A](body: Batch => Iterable[A]): Vector[A] = map(body).flatten

    /** Adds another condition. */
    def withFilter(more: Batch => Boolean): WithFilter = new WithFilter(b => keep(b) && more(b))
  }

  private def withSettings(next: BatchSettings) = new Batches(source, view, next)
}

/** Both a Scala and a Java iterator. It may be dropped halfway: its thread ends when idle.
  * {{{
  * val first = dataset.batches(256).iterator().next()
  * }}}
  * Threads may share it, and each batch then goes to one of them. They should use `foreach` or
  * `forEachRemaining`, since another thread may take the last batch between `hasNext` and `next`.
  */
final class BatchIterator private[ndbridge] (
    source: Rows,
    view: ReadView,
    run: Run,
    atEnd: () => Unit
) extends scala.collection.AbstractIterator[Batch]
    with java.util.Iterator[Batch] {
  private val metadata = SparkMetadata.of(view.described(source.described)).after(view.conversion)
  private val isOfSubset = source.isSubsetOfOneTable
  private var cursor = Option.empty[Cursor] // of the thread that makes batches
  private var made = 0L // by that thread
  private val ahead = new java.util.ArrayDeque[Future[Vector[Try[Batch]]]]
  private val ready = new java.util.ArrayDeque[Try[Batch]]
  private var groupSize = 1
  private var taken = 0L
  private var handedOut = 0L // stops at a step that fails, so that a resume takes it again

  private lazy val worker = new Threads("prefetch", 1)

  /** With `epoch`, the position after the batches that were handed out, as `Batches.start` takes it.
    * It counts the rows of all ranks.
    */
  def start: Long = synchronized(run.reached(handedOut)._2)

  /** The epoch that `start` counts in. */
  def epoch: Long = synchronized(run.reached(handedOut)._1)

  /** Whether a batch is left. It reads nothing. */
  def hasNext: Boolean = synchronized(taken < run.steps)

  /** Runs `body` on each batch that no other thread takes. */
  override def foreach[U](body: Batch => U): Unit =
    Iterator
      .continually(synchronized(if (hasNext) Some(next()) else None))
      .takeWhile(_.nonEmpty)
      .foreach(_.foreach(body))

  /** The same as `foreach`, for Java. */
  override def forEachRemaining(body: java.util.function.Consumer[_ >: Batch]): Unit =
    foreach(body.accept(_))

  /** The next batch. One that cannot be read throws, and takes the place of its step.
    *
    * @throws java.util.NoSuchElementException if none is left
    * @throws DamagedException if stored bytes fail their checks
    * @throws StoreException if a shard cannot be read
    */
  def next(): Batch = synchronized {
    if (!hasNext) throw new NoSuchElementException("there are no more batches")
    if (ready.isEmpty)
      (if (run.settings.prefetch == 0) makeGroup() else nextPrefetchedGroup()).foreach(ready.add)
    taken += 1
    if (taken == run.steps) atEnd()
    val batch = ready.remove().get
    if (handedOut == taken - 1) handedOut = taken
    batch
  }

  private def nextPrefetchedGroup(): Vector[Try[Batch]] = {
    val wanted = 1 + (run.settings.prefetch + groupSize - 1L) / groupSize
    while (ahead.size < math.min(wanted, run.steps - taken)) ahead.add(worker.start(makeGroup()))
    // An interrupted wait leaves the group in its place.
    val batches = Threads.await(ahead.peek)
    ahead.remove()
    groupSize = batches.size
    batches
  }

  /** Reads the next batches, which are gathered together. A failure takes the place of one step. */
  private def makeGroup(): Vector[Try[Batch]] =
    if (made == run.steps) Vector.empty
    else {
      // A view may make a batch far larger than its rows are.
      val batches =
        try readBatches(if (view.keepsShapes) Int.MaxValue else 1)
        catch { case failure: Throwable => Vector(Failure(failure)) }
      made += batches.size
      batches
    }

  private def readBatches(most: Int): Vector[Try[Batch]] = {
    val (plan, number) = run.locate(made)
    if (!cursor.exists(_.plan.settings == plan.settings)) cursor = Some(new Cursor(source, plan))
    Parallel.map(cursor.get.take(number, most).zipWithIndex, !view.isEmpty) { case (step, i) =>
      val (epoch, next) = (plan.settings.epoch, plan.reached(number + i + 1))
      val point = () => Some(Checkpoints.write(source, plan.settings, next))
      Try(
        new Batch(
          view(step.table),
          step.numbers,
          epoch,
          metadata,
          point,
          source.sourceRows.of(_),
          isOfSubset
        )
      )
    }
  }
}
