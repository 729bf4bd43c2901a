import java.lang.invoke.MethodType;
import java.lang.reflect.Executable;
import java.lang.reflect.Method;
import java.util.*;
import java.util.jar.*;
import java.util.stream.Stream;
import org.apache.xbean.asm9.*;

/** Prints each class, method and field that a jar's own code uses and the class path lacks. */
public class Links {
  static final ClassLoader LOADER = ClassLoader.getSystemClassLoader();
  static final Set<String> FAULTS = new TreeSet<>();

  interface Lookup {
    boolean finds() throws ReflectiveOperationException;
  }

  public static void main(String[] arguments) throws Exception {
    int classes = 0;
    try (JarFile jar = new JarFile(arguments[0])) {
      for (JarEntry entry : Collections.list(jar.entries())) {
        String name = entry.getName();
        // CSV needs an optional library.
        if (!name.matches("ndbridge/.*\\.class") || name.matches("(?i).*csv.*")) continue;
        ClassReader reader = new ClassReader(jar.getInputStream(entry));
        String user = reader.getClassName();
        check(user, user, () -> load(user).getDeclaredMethods() != null); // runs the verifier
        reader.accept(visitor(user), 0);
        classes++;
      }
    }
    FAULTS.forEach(System.out::println);
    if (classes == 0) System.out.println("the jar has no classes");
  }

  static ClassVisitor visitor(String user) {
    return new ClassVisitor(Opcodes.ASM9) {
      public MethodVisitor visitMethod(int access, String n, String d, String s, String[] thrown) {
        return new MethodVisitor(Opcodes.ASM9) {
          public void visitTypeInsn(int code, String type) {
            check(user, type, () -> load(type) != null);
          }

          public void visitFieldInsn(int code, String owner, String name, String type) {
            if (owner.startsWith("ndbridge/")) return;
            check(user, owner + "." + name, () -> load(owner).getField(name) != null);
          }

          public void visitMethodInsn(
              int code, String owner, String name, String type, boolean isInterface) {
            if (owner.matches("(java/|\\[).*")) return;
            check(user, owner + "." + name + type,
                () -> load(owner).isInterface() == isInterface && has(load(owner), name, type));
          }
        };
      }
    };
  }

  static boolean has(Class<?> owner, String name, String type) {
    boolean isConstructor = name.equals("<init>");
    for (Executable it : isConstructor ? owner.getDeclaredConstructors() : owner.getDeclaredMethods()) {
      Class<?> result = isConstructor ? void.class : ((Method) it).getReturnType();
      String found = MethodType.methodType(result, it.getParameterTypes()).toMethodDescriptorString();
      if (found.equals(type) && (isConstructor || it.getName().equals(name))) return true;
    }
    Stream<Class<?>> parents =
        Stream.concat(Stream.ofNullable(owner.getSuperclass()), Stream.of(owner.getInterfaces()));
    return !isConstructor && parents.anyMatch(parent -> has(parent, name, type));
  }

  static Class<?> load(String name) throws ClassNotFoundException {
    return Class.forName(name.replace('/', '.'), false, LOADER);
  }

  static void check(String user, String used, Lookup lookup) {
    try {
      if (!lookup.finds()) FAULTS.add(user + " needs " + used);
    } catch (ReflectiveOperationException | LinkageError error) {
      FAULTS.add(user + " needs " + used + ": " + error);
    }
  }
}
