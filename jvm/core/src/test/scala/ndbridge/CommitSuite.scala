package ndbridge

import java.lang.reflect.{InvocationTargetException, Proxy}
import java.nio.file.{FileSystems, Files, Path}

import scala.util.{Try, Using}

import ndbridge.internal.stores.{LocalStore, Store}
import org.tensorflow.ndarray.{NdArrays, StdArrays}

class CommitSuite extends munit.FunSuite {
  private def table(values: Long*) = Map("n" -> NdArrays.vectorOf(values: _*))
  private def read(folder: Path) =
    StdArrays.array1dCopyOf(NdDataset.open(folder)("n").longs()).toSeq

  /** Operation `at` fails, after taking effect if `lands`. A `fatal` failure also fails all later ones. */
  private final class Faulty(folder: Path, at: Int, lands: Boolean, fatal: Boolean) {
    private val real = new LocalStore(folder, durable = false)
    private var unsynced = 0
    var operations = 0
    val store: Store = Proxy
      .newProxyInstance(
        getClass.getClassLoader,
        Array(classOf[Store]),
        (_, method, arguments) => {
          def call() =
            try method.invoke(real, Option(arguments).getOrElse(Array.empty[AnyRef]): _*)
            catch { case error: InvocationTargetException => throw error.getCause }
          method.getName match {
            case "location" | "address" => call()
            case "startPut" => syncLater(operation(call()).asInstanceOf[() => Unit])
            case name =>
              if (name == "putIfAbsent") assertEquals(unsynced, 0)
              operation(call())
          }
        }
      )
      .asInstanceOf[Store]

    private def syncLater(await: () => Unit): () => Unit = {
      unsynced += 1
      () => {
        operation(await())
        unsynced -= 1
      }
    }

    private def operation[A](call: => A): A = {
      operations += 1
      if (operations < at || (operations > at && !fatal)) call
      else {
        if (lands && operations == at) { val _ = call }
        throw new StoreException("injected")
      }
    }
  }

  for (mode <- Seq("append", "overwrite"); lands <- Seq(false, true); fatal <- Seq(false, true))
    test(s"a failure at each storage operation: $mode, lands = $lands, fatal = $fatal") {
      val options = new WriteOptions().mode(mode).shardBytes(8).commitId("job")
      val after = if (mode == "append") Seq(1L, 2L, 3L) else Seq(2L, 3L)
      val reached = Iterator.from(1).takeWhile { at =>
        val folder = Files.createTempDirectory("ndbridge")
        NdDataset.write(folder, table(1))
        val faulty = new Faulty(folder, at, lands, fatal)
        val outcome = Try(NdDataset.write(faulty.store, table(2, 3), options))
        assert(read(folder) == after || (outcome.isFailure && read(folder) == Seq(1L)), at)
        assert(outcome.failed.toOption.forall(_.isInstanceOf[NdbridgeException]), outcome)
        assertEquals(NdDataset.write(folder, table(2, 3), options).version, 2L)
        assertEquals(read(folder), after)
        faulty.operations >= at
      }
      assert(reached.size >= 10)
    }

  for (kind <- Seq("append", "replace", "merge"); fatal <- Seq(false, true))
    test(s"a failure at each storage operation, with partitions and a log: $kind, fatal = $fatal") {
      val plain = new WriteOptions().mode("append").commitId("job")
      val options = kind match {
        case "replace" => plain.mode(kind).replaceWhere("n", "in", 0, 1)
        case "merge" => plain.schemaMode(kind)
        case _ => plain
      }
      val rows = table(0, 1) ++ table(5, 5).collect {
        case (_, more) if kind == "merge" => "m" -> more
      }
      val before = Seq.fill(9)(0L)
      val after = (if (kind == "replace") Nil else before) ++ Seq(0L, 1L)
      val origin = Files.createTempDirectory("ndbridge")
      def add(values: Long*) = NdDataset.write(
        new LocalStore(origin, durable = false),
        table(values: _*),
        new WriteOptions().mode("append").partitionBy("n").shardBytes(8)
      )
      for (_ <- 1 to 31) add()
      add(before: _*)
      val reached = Iterator.from(1).takeWhile { at =>
        val folder = Files.createTempDirectory("ndbridge").resolve("copy")
        Using.resource(Files.walk(origin))(_.forEach { file =>
          val _ = Files.copy(file, folder.resolve(origin.relativize(file)))
        })
        val faulty = new Faulty(folder, at, lands = (at % 2 == 0) == fatal, fatal)
        val outcome = Try(NdDataset.write(faulty.store, rows, options))
        assert(read(folder) == after || (outcome.isFailure && read(folder) == before), at)
        assertEquals(NdDataset.write(folder, rows, options).history.size, 33)
        assertEquals(read(folder), after)
        faulty.operations >= at
      }
      assert(reached.size >= 10)
    }

  test("an older vacuum that deletes a write's marker does not make the store look careless") {
    val folder = Files.createTempDirectory("ndbridge")
    NdDataset.write(folder, table(1))
    val (real, vacuums) = (new LocalStore(folder), Iterator(true) ++ Iterator.continually(false))
    val store = Proxy.newProxyInstance(
      getClass.getClassLoader,
      Array(classOf[Store]),
      (_, method, arguments) =>
        try method.invoke(real, Option(arguments).getOrElse(Array.empty[AnyRef]): _*)
        catch { case error: InvocationTargetException => throw error.getCause }
        finally
          if (method.getName == "putIfAbsent" && vacuums.next())
            Using.resource(Files.list(folder.resolve("manifests")))(
              _.filter(_.toString.endsWith(".tmp")).forEach(Files.delete(_))
            )
    )
    NdDataset.write(store.asInstanceOf[Store], table(2), new WriteOptions().mode("append"))
    assertEquals(read(folder), Seq(1L, 2L))
  }

  test("a file system that cannot map, and has no put-if-absent") {
    val zip = Files.createTempDirectory("ndbridge").resolve("data.zip")
    Using.resource(FileSystems.newFileSystem(zip, java.util.Map.of("create", "true"))) { fs =>
      val message =
        intercept[NdbridgeException](NdDataset.write(fs.getPath("/data"), table(1))).getMessage
      assert(message.contains("single_writer"), message)
      NdDataset.write(
        fs.getPath("/data"),
        table(1, 2, 3),
        new WriteOptions().singleWriter().shardBytes(16)
      )
      NdFile.save(fs.getPath("/one"), NdArrays.scalarOf(5))
    }
    Using.resource(FileSystems.newFileSystem(zip)) { fs =>
      assertEquals(read(fs.getPath("/data")), Seq(1L, 2L, 3L))
      assertEquals(NdFile.load(fs.getPath("/one")).ints().getInt(), 5)
    }
  }
}
