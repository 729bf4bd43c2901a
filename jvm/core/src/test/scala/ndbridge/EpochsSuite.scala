package ndbridge

import java.io._
import java.nio.file.Files

import com.esotericsoftware.kryo.Kryo
import com.esotericsoftware.kryo.io.{Input, Output}
import org.tensorflow.ndarray.StdArrays

class EpochsSuite extends munit.FunSuite {
  private def numbered(rows: Int) = Map("n" -> Array.range(0, rows), "x" -> Array.fill(rows)(0.5))
  private def written(rows: Int) =
    NdDataset.write(Files.createTempDirectory("ndbridge"), numbered(rows))
  private def numbers(data: NdData) = StdArrays.array1dCopyOf(data.ints("n")).toVector
  private def all(dataset: NdDataset) = numbers(dataset.slice(0, dataset.rows))
  private val dataset = written(23)
  private val plain = dataset.batches(5).shuffled(7).window(8)

  test("a run resumed after any batch gives the rest of every epoch") {
    for (batches <- Seq(plain, plain.dropLast(), plain.rank(1, 2).streams(2), plain.prefetch(0))) {
      val expected = (0L until 3).toVector.flatMap(batches.epoch(_).map(numbers))
      val run = batches.epochs(3).map(identity)
      assertEquals((run.map(numbers), batches.epochs(3).steps), (expected, expected.size.toLong))
      val iterator = batches.epochs(3).iterator()
      for ((batch, done) <- run.zip(1 to run.size)) {
        iterator.next()
        val rest = batches.epochs(3).epoch(iterator.epoch).start(iterator.start)
        assertEquals(rest.map(numbers), expected.drop(done))
        val resumed = batches.resume(batch.checkpoint()).epochs(3).map(identity)
        assertEquals(resumed.map(numbers), expected.drop(done))
        assertEquals(resumed.map(_.checkpoint()), run.drop(done).map(_.checkpoint()))
      }
    }
  }

  test("resume goes with the other options in any order") {
    val point = plain.epoch(2).iterator().next().checkpoint()
    def rest = plain.epoch(2).start(5)
    val options = Seq[Batches => Batches](_.resume(point), _.shuffled(7), _.window(8), _.epoch(2))
    for (order <- options.permutations; batches = Function.chain(order)(dataset.batches(5)))
      assertEquals((batches.steps, batches.map(numbers)), (rest.steps, rest.map(numbers)))
    for (wrong <- Seq[Batches => Batches](_.epoch(0), _.start(0), _.start(5), _.shuffled(8))) {
      intercept[NdbridgeException](wrong(plain).resume(point).iterator())
      intercept[NdbridgeException](wrong(plain.resume(point)).steps)
    }
    intercept[NdbridgeException](plain.resume(null))
  }

  test("a run that is done, or has no rows, is empty") {
    assertEquals(plain.epoch(3).epochs(3).map(_.rows), Vector.empty[Long])
    assertEquals(dataset.subset(0, 0).batches(5).epochs(3).map(_.rows), Vector.empty[Long])
    intercept[NdbridgeException](plain.epochs(-1))
  }

  test("batches work in a for comprehension") {
    val found = for (batch <- dataset.batches(5) if batch.rows < 5; n <- numbers(batch)) yield n
    assertEquals(found, Vector(20, 21, 22))
    assertEquals((for (_ <- 0 until 2; batch <- plain) yield batch.rows).sum, 46L)
  }

  test("take gives only the chosen columns") {
    val taken = dataset.take(Array(3L, -1L), "n")
    assertEquals((taken.names.toString, numbers(taken)), ("[n]", Vector(3, 22)))
    intercept[SchemaException](dataset.take(Array(0L), "n", "absent"))
  }

  private def serialized(value: AnyRef): Array[Byte] = {
    val bytes = new ByteArrayOutputStream
    new ObjectOutputStream(bytes).writeObject(value)
    bytes.toByteArray
  }
  private def revived[A](bytes: Array[Byte]) =
    new ObjectInputStream(new ByteArrayInputStream(bytes)).readObject().asInstanceOf[A]

  test("a dataset is serialized as its path, version and options") {
    val path = written(100000).path
    val options = new OpenOptions().filter("n", ">=", 10).dtype("x", "float32").fill("x", 0)
    val opened = NdDataset.open(path, options)
    val bytes = serialized(opened)
    NdDataset.write(path, numbered(20), new WriteOptions().mode(WriteMode.APPEND))
    val back = revived[NdDataset](bytes)
    assertEquals((back.version, back.rows, back("x").dtype), (1L, 99990L, "float32"))
    assert(bytes.length < 5000, bytes.length)
  }

  test("so is a subset, and a batch keeps its position") {
    val part = dataset.split(Array(0.5, 0.5), 7).get(1).filter("n", "!=", 3).subset(1, 6)
    val joined = NdDataset.concat(part, written(4).subset(Array(-1L, 0L)))
    assertEquals(all(revived[NdDataset](serialized(joined))), all(joined))
    val batch = revived[Batch](serialized(plain.epoch(2).iterator().next()))
    assertEquals(batch.epoch, 2L)
    assertEquals(batch.checkpoint(), plain.epoch(2).iterator().next().checkpoint())
    def sent(rows: NdDataset) = revived[Batch](serialized(rows.batches(99).iterator().next()))
    assertEquals(
      StdArrays.array1dCopyOf(sent(part).sourceRowNumbers()).toVector,
      all(part).map(_.toLong)
    )
    intercept[NdbridgeException](sent(joined).sourceRowNumbers())
  }

  test("a plain Kryo copies datasets, batches and arrays, and the copies can be sent on") {
    def byKryo[A <: AnyRef](value: A): A = {
      val out = new Output(1 << 16)
      new Kryo().writeObject(out, value)
      new Kryo().readObject(new Input(out.toBytes), value.getClass)
    }
    def copies[A <: AnyRef](value: A) =
      Seq(byKryo(value), byKryo(byKryo(value)), revived[A](serialized(byKryo(value))))
    def seen(batch: Batch) = (batch.epoch, batch.checkpoint()) ->
      Seq(batch.ints("n"), batch.sourceRowNumbers())

    val part = dataset.split(Array(0.5, 0.5), 7).get(1).filter("n", "!=", 3)
    val batch = part.batches(3).shuffled(1).epoch(2).iterator().next()
    for (copy <- copies(part))
      assertEquals(all(NdDataset.concat(copy, part)), all(part) ++ all(part))
    for (copy <- copies(batch)) assertEquals(seen(copy), seen(batch))
    for (copy <- copies(batch("n"))) assertEquals(copy.ints(), batch.ints("n"))
  }

  test("a batch of an earlier release has no checkpoint, and can be serialized again") {
    val old = peer.Serialized.read("../../tests/frozen/serialized/0.2.0/batch.ser")
    val batch = revived[Batch](serialized(old))
    intercept[NdbridgeException](batch.checkpoint())
    intercept[NdbridgeException](batch.sourceRowNumbers())
  }

  test("a part that was serialized is split again as the original is") {
    val part = revived[NdDataset](serialized(dataset.split(Array(0.5, 0.5), 7, "n").get(0)))
    def half(rows: NdDataset) = all(rows.split(Array(0.5, 0.5), 7, "n").get(1))
    assertEquals(half(part), half(dataset.split(Array(0.5, 0.5), 7, "n").get(0)))
    assert(half(part).nonEmpty)
  }
}
