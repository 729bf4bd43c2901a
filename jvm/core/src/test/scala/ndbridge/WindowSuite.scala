package ndbridge

import java.lang.management.{BufferPoolMXBean, ManagementFactory}
import java.nio.file.{Files, Paths}

import scala.jdk.CollectionConverters._
import scala.util.Random

import ndbridge.internal.arrays._
import ndbridge.internal.format.{Encoded, Source}
import ndbridge.internal.read.Hashes
import org.tensorflow.ndarray.StdArrays

class WindowSuite extends munit.FunSuite {
  private val random = new Random(0)
  private def numbers(dtype: DType, count: Long)(value: Long => Long) =
    Dense.flat(dtype, Bytes.tabulate(count, dtype.size)(value))
  private def bits(value: Double) = java.lang.Double.doubleToRawLongBits(value)
  private def text(rows: Long)(row: Long => String) =
    Trees.column(NdData.of(Array.tabulate(rows.toInt)(i => row(i.toLong))).node)
  private def write(table: Struct, shardBytes: Long, compression: String = "zstd") = {
    val options = new WriteOptions().shardBytes(shardBytes).compression(compression)
    NdDataset.write(Files.createTempDirectory("ndbridge"), NdData.wrap(table), options)
  }
  private def stored(node: Node) = java.nio.ByteBuffer.wrap(new Encoded(node).bytes.toArray)
  private def same(found: NdData, table: Struct, rows: Array[Long]): Unit =
    assert(stored(found.node) == stored(table.take(Selection.of(rows))))
  private def check(batches: Batches, table: Struct, original: Long => Long = identity) =
    batches.flatMap { batch =>
      val rows = StdArrays.array1dCopyOf(Places.of(batch))
      same(batch, table, rows.map(original))
      rows.toVector
    }

  // Columns change halfway, so that shards differ in their encodings and in the width of their words.
  private val Count = 12000L
  private lazy val table = {
    def upTo(limit: Int) = random.nextInt(limit).toLong
    val offsets = Runs.ofLengths(Count)(_ => upTo(4))
    val items = offsets.long(Count)
    val indices = new BytesBuilder
    Bytes.times(Count) { row =>
      Bytes.times(offsets.long(row + 1) - offsets.long(row))(i =>
        indices.integer(99 * i + upTo(99), 4)
      )
    }
    val counts = numbers(DType.Float64, items)(_ => bits(upTo(5).toDouble))
    val valid = Bytes.tabulate(Count, 1)(i => if (i > Count / 2 && i % 3 == 0) 0 else 1)
    val columns = Vector(
      "id" -> numbers(DType.Int64, Count)(_ - 7),
      "growing" -> numbers(DType.Int64, Count)(i => upTo(1 << (1 + 30 * i / Count).toInt)),
      "signed" -> numbers(DType.Int16, Count)(_ => 1000 * upTo(9) - 4000),
      "float" -> numbers(DType.Float64, Count) { i =>
        bits(if (i < Count / 2) random.nextFloat().toDouble else upTo(300) / 7.0)
      },
      "matrix" -> numbers(DType.Int32, Count * 20)(_ => upTo(200)).copy(shape = Vector(Count, 20L)),
      "sparse" -> Sparse(offsets, Dense.flat(DType.Int32, indices.result()), counts, Some(300)),
      "text" -> text(Count)(i => if (i < Count * 3 / 4) "é" * upTo(9).toInt else i.toString),
      "lists" -> Lists(offsets, text(items)(_ => s"tag ${upTo(20)}")),
      "masked" -> Nulls.blank(Nullable(numbers(DType.Int32, Count)(_ => upTo(99)), valid)),
      "struct" -> Struct(Vector("flag" -> numbers(DType.Bool, Count)(_ => upTo(2))), Count)
    )
    Struct(columns, Count)
  }
  private lazy val compressed = write(table, 1 << 19)

  test("batches hold the rows that their numbers name, whatever the shards' encodings") {
    for (dataset <- Seq(compressed, write(table, 1 << 19, "none"))) {
      val batches = dataset.batches(999)
      assertEquals(check(batches, table), (0L until Count).toVector)
      assertEquals(check(batches.shuffled(1), table).sorted, (0L until Count).toVector)
      for (all <- Seq(batches.shuffled(2).window(5000), batches.shuffled(3).streams(3))) {
        val ranks = (0 until 3).flatMap(rank => check(all.start(1234).rank(rank, 3), table))
        assertEquals(ranks.sorted, check(all, table).drop(1234).sorted)
      }
      check(
        dataset.subset(Array.tabulate(Count.toInt)(_ % 7 == 0)).batches(999).shuffled(4),
        table,
        _ * 7
      )
    }
  }

  test("equal rows of text share a String, and their bytes are the caller's own") {
    val column = compressed.batches(100).iterator().next()("text")
    val strings = StdArrays.array1dCopyOf(column.strings(), classOf[String])
    assert(strings.forall(a => strings.forall(b => a != b || (a eq b))))
    val row = strings.indexWhere(_.nonEmpty).toLong
    column.binaries().getObject(row)(0) = 0
    assertEquals(new String(column.binaries().getObject(row), "UTF-8"), strings(row.toInt))
  }

  test("a thin read of more than it may keep gives the same rows") {
    val (rows, width) = (3000L, 4000L)
    val wide = numbers(DType.Int64, rows * width)(i => (i / width + i) % 251)
    val table = Struct(
      Vector("x" -> wide.copy(shape = Vector(rows, width)), "text" -> text(rows)(i => s"${i % 5}")),
      rows
    )
    val dataset = write(table, 40 << 20)
    val wanted = Array.fill(900)(random.nextInt(rows.toInt).toLong)
    same(dataset.take(wanted), table, wanted)
    check(dataset.subset(wanted).batches(100).shuffled(0), table, i => wanted(i.toInt))
    assertEquals(check(dataset.batches(100).shuffled(0).rank(3, 10), table).size, 300)
  }

  test("a permutation sorts the numbers by their hashes") {
    for (count <- Seq(0, 1, 2, 100, 4095, 4096, 70001)) {
      val expected = (0L until count.toLong).sortBy(Hashes.hash(5, _) >>> 33)
      assertEquals(Hashes.permutation(5, count).toVector, expected.toVector)
    }
  }

  test("more shards than may be mapped are read whole and shuffled") {
    val pools = ManagementFactory.getPlatformMXBeans(classOf[BufferPoolMXBean]).asScala
    def mapped = pools.find(_.getName == "mapped").get.getCount
    val small = Struct(Vector("id" -> numbers(DType.Int64, 200)(identity)), 200)
    val dataset = NdDataset.open(Paths.get(write(small, 8, "none").path))
    val (usual, limit) = (Source.maxMappings, mapped + 20)
    Source.maxMappings = 20
    try {
      same(dataset.slice(0, 200), small, Array.range(0, 200).map(_.toLong))
      assertEquals(check(dataset.batches(64).shuffled(0), small).size, 200)
      assert(dataset.reader.shards.size > 100 && mapped <= limit)
    } finally Source.maxMappings = usual
  }
}
